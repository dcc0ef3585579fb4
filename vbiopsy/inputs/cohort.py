"""The cohort table: one row a patient."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key, numbers, read_table, table_notes
from vbiopsy.core.tables.columns import PATIENT_KEYS
from vbiopsy.histology.source import AUTO, HistologySource, is_auto, require_tumor_sample
from vbiopsy.inputs.path_columns import IGNORED_PREFIX, require_paths_read
from vbiopsy.inputs.persons import PERSON, group_persons, person_column
from vbiopsy.mri.source import StudySource
from vbiopsy.runs.status import Status

FILE_COLUMNS = ("pre", "dce", "mask", "box", "histology", "roi")
COLUMNS = (
    "patient", PERSON, *FILE_COLUMNS, "side", "label", "series", "times", "mpp", "site", "time", "event", "simulated",
)  # fmt: skip
ALL_BUT_HISTOLOGY = "all but histology"
"""In the column `simulated`, for a simulated patient who was given real tissue."""
_PHASE = re.compile(r"post0*(\d*)")
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}


@dataclass(frozen=True)
class Patient:
    name: str
    study: StudySource
    histology: HistologySource | None = None
    site: str | None = None
    problem: str | None = None
    """What is wrong with this row of the table, if anything."""

    @property
    def own_files(self) -> list[Path]:
        """Those that can only be one person's, unlike a box or an annotation."""
        study, slides = self.study, self.histology.path if self.histology else None
        return [path.resolve() for path in (*study.phases, study.dce, study.mask, slides) if path]


@dataclass(frozen=True)
class Cohort:
    patients: tuple[Patient, ...]
    table: pd.DataFrame
    """Every column as text, indexed by patient, with the known columns under their documented names."""
    skipped: tuple[str, ...] = ()
    """Sentences on rows and sheets that were not read, and could be patients."""

    @property
    def names(self) -> list[str]:
        return [patient.name for patient in self.patients]

    @property
    def stated_persons(self) -> pd.Series:
        column = person_column(self.table.columns)
        return group_persons(self.names, [self.table[column]] if column else [])

    @property
    def persons(self) -> pd.Series:
        """Each patient's person: rows are one if they share a `person`, a TCGA barcode or a file."""
        files = {patient.name: patient.own_files for patient in self.patients}
        return group_persons(self.names, [self.stated_persons], files)

    @property
    def paired_persons(self) -> pd.Series:
        return self.persons.loc[[patient.name for patient in self.usable if patient.histology]]

    @property
    def n_simulated(self) -> int:
        return int(self._simulated.isin(["yes", "true", "1", ALL_BUT_HISTOLOGY]).sum())

    @property
    def _simulated(self) -> pd.Series:
        return self.table["simulated"].str.lower() if "simulated" in self.table else pd.Series()

    @property
    def notices(self) -> list[str]:
        """What a report on this cohort must say first."""
        return [*self._simulation_notices, *self.skipped]

    @property
    def _simulation_notices(self) -> list[str]:
        count = self.n_simulated
        who = "All the patients" if count == len(self.table) else f"{count} of the {len(self.table)} patients"
        if count and (self._simulated == ALL_BUT_HISTOLOGY).sum() == count:
            return [
                f"{who} here are simulated: their MRI, site and outcome are made up, as is any link between those and "
                "their histology. The histology itself is real tissue."
            ]
        return [f"{who} here are simulated, as is any link between their MRI, histology and outcome."] if count else []

    @property
    def usable(self) -> list[Patient]:
        return [patient for patient in self.patients if not patient.problem]


def read_cohort(path: Path | str, *, needs_mri: bool = True) -> Cohort:
    """A fault of the whole table is raised; a fault of one row becomes that patient's `problem`."""
    path = Path(path).absolute()
    as_saved = read_table(path, expect=(*COLUMNS, "post1"))
    table = _with_documented_names(path, as_saved)
    _check_columns(path, table, needs_mri)
    names = table["patient"].where(table["patient"].notna(), "(row " + table.index.astype(str) + ")")
    patients = [_patient(str(name), rows, path.parent, needs_mri) for name, rows in table.groupby(names, sort=False)]
    keyed = table.drop(columns="patient").set_index(names.rename("patient"))
    return Cohort(tuple(patients), keyed[~keyed.index.duplicated(keep=False)], table_notes(as_saved))


def _with_documented_names(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    def documented(name: str) -> str:
        if name.startswith(IGNORED_PREFIX):
            return name
        key = column_key(name.removesuffix(" (2)"))
        if phase := _PHASE.fullmatch(key):
            return f"post{phase[1] or 1}"
        return "patient" if key in PATIENT_KEYS else key if key in COLUMNS else name

    renamed = table.rename(columns=documented)
    if (repeated := renamed.columns.duplicated(keep=False)).any():
        raise InputError(f"{path}: the columns {some_of(table.columns[repeated])} mean the same; keep one of each")
    return renamed


def _check_columns(path: Path, table: pd.DataFrame, needs_mri: bool) -> None:
    found = f"its columns are {some_of(table.columns, 12)}"
    if "patient" not in table:
        raise InputError(f"{path} has no `patient` column ({found}); give the column of identifiers that name")
    if needs_mri and "dce" not in table and not {"pre", "post1"} <= set(table):
        raise InputError(f"{path} names no MRI ({found}); add the columns `pre` and `post1`, or `dce`")
    require_paths_read(path, table, [*FILE_COLUMNS, *filter(_PHASE.fullmatch, table.columns)])


def _patient(name: str, rows: pd.DataFrame, root: Path, needs_mri: bool) -> Patient:
    try:
        if len(rows) > 1:
            raise InputError(
                f"the identifier is repeated in rows {some_of(rows.index)}; keep one row, or give each a name of its "
                "own and the same value in a column `person`"
            )
        cells = rows.iloc[0].dropna().to_dict()
        if "patient" not in cells:
            raise InputError("the row has no identifier; fill in its `patient` cell")
        if needs_mri and "histology" in cells:
            require_tumor_sample([cells["histology"]])
        study = _study(cells, root) if needs_mri else StudySource()
        return Patient(name, study, _histology(cells, rows, root), cells.get("site"))
    except InputError as error:
        return Patient(name, StudySource(), problem=str(error))


def _study(cells: dict[str, str], root: Path) -> StudySource:
    last = max((int(name[4:]) for name in cells if _PHASE.fullmatch(name)), default=0)
    phases = ["pre", *(f"post{number}" for number in range(1, min(max(last, 1), 1000) + 1))]
    if "dce" in cells:
        if both := [name for name in phases if name in cells]:
            raise InputError(f"both `dce` and `{both[0]}` are filled in; give the study one way")
        phases = []
    elif empty := [name for name in phases if name not in cells]:
        raise InputError(f"`{empty[0]}` is empty; give `pre`, `post1`, ... without a gap, or give `dce`")
    if "side" in cells and cells["side"].lower() not in _SIDES:
        raise InputError(f"`side` is {cells['side']!r}; write left or right, or leave it empty")
    return StudySource(
        phases=tuple(file_of(cells[name], root) for name in phases),
        side=_SIDES.get(cells.get("side", "").lower()),  # type: ignore[arg-type]
        label=cells.get("label"),
        series=cells.get("series"),
        times=cells.get("times"),
        **{name: file_of(cells[name], root) for name in ("dce", "mask", "box") if name in cells},
    )


def _histology(cells: dict[str, str], row: pd.DataFrame, root: Path) -> HistologySource | None:
    if "histology" not in cells:
        return None
    mpp = float(numbers(row["mpp"]).iloc[0]) if "mpp" in cells else None
    if mpp is not None and not mpp > 0:
        raise InputError(f"`mpp` is {cells['mpp']}; give the slide's µm per pixel, such as 0.25, or leave it empty")
    roi = None
    if "roi" in cells:
        roi = AUTO if is_auto(cells["roi"]) else file_of(cells["roi"], root)
    return HistologySource(file_of(cells["histology"], root), roi, mpp)


def file_of(cell: str, root: Path) -> Path:
    text = cell.strip('"')  # Windows' "Copy as path" adds the quotes
    if os.name != "nt" and PureWindowsPath(text).drive and not text.startswith("/"):
        raise InputError(f"{text} is a place on a Windows machine; give the path relative to the cohort table")
    return root / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (Path's raises on a file named ~x)


def refused_rows(cohort: Cohort) -> dict[str, Status]:
    return {p.name: Status(p.name, "failed", "table", p.problem) for p in cohort.patients if p.problem}
