"""review.csv: a person's decision on each mask. The file is the user's, and no command replaces or removes it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from filelock import FileLock

from vbiopsy.core.errors import InputError, naming
from vbiopsy.core.files import file_stem
from vbiopsy.core.identifiers import whole_number
from vbiopsy.core.tables import column_key, find_column, read_table, write_table
from vbiopsy.core.tables.columns import identifier_position
from vbiopsy.core.tables.grid import read_grids
from vbiopsy.runs.folder import PRIVATE

REVIEW_FILE = "review.csv"
CHOSEN_FOLDER = "chosen"
COLUMNS = ("patient", "decision", "mask_digest", "chosen")

_ACCEPTS = {"accept": True, "accepted": True, "reject": False, "rejected": False}
_DIGEST = re.compile(r"m[0-9a-f]{16}")

Row = dict[str, str]


@dataclass(frozen=True)
class Decision:
    accepted: bool
    mask: str | None = None
    """The digest of the mask that was seen. A row written by hand has none until a run binds it."""
    chosen: bool = False
    """Whether that mask lies at `chosen_path`, and takes the place of the segmenter's."""


class Review:
    """The rows of review.csv. Other columns, and the rows of other patients, are kept as they are."""

    def __init__(self, rows: list[Row], patients: Collection[str]) -> None:
        self.rows = rows
        self.decisions: dict[str, Decision] = {}
        self.problems: dict[str, str] = {}
        """Why a patient's rows cannot be understood."""
        self.strangers: list[str] = []
        """Those who have a decision, and are not among the patients."""
        self._rows_of: dict[str, list[Row]] = defaultdict(list)
        spellings = _spellings(patients)
        for row in rows:
            name = row["patient"]
            patient = name if name in patients else spellings.get(whole_number(name))
            if patient is not None:
                self._rows_of[patient].append(row)
            elif row["decision"]:
                self.strangers.append(name or "(no name)")
        for patient, own_rows in self._rows_of.items():
            self._understand(patient, [row for row in own_rows if row["decision"]])

    def decide(self, patient: str, decision: Decision) -> None:
        row = self._only_row(patient)
        row["decision"] = "accept" if decision.accepted else "reject"
        row["mask_digest"] = decision.mask or ""
        row["chosen"] = "yes" if decision.chosen else ""
        self.decisions[patient] = decision

    def forget(self, patient: str) -> None:
        self._only_row(patient).update(decision="", mask_digest="", chosen="")
        self.decisions.pop(patient, None)

    def _understand(self, patient: str, rows: list[Row]) -> None:
        try:
            decisions = {_decision(row) for row in rows}
        except InputError as error:
            self.problems[patient] = str(error)
            return
        # Every run binds the rows that it finds, so one that is not bound is newer.
        latest = {decision for decision in decisions if decision.mask is None} or decisions
        if len(latest) > 1:
            self.problems[patient] = f"its rows in {REVIEW_FILE} disagree; keep one"
        elif latest:
            self.decisions[patient] = latest.pop()

    def _only_row(self, patient: str) -> Row:
        """The patient's first row, which takes the filled cells of any later ones."""
        if not self._rows_of[patient]:
            self.rows.append(dict.fromkeys(COLUMNS, ""))
            self._rows_of[patient].append(self.rows[-1])
        first, *later = self._rows_of[patient]
        for row in later:
            first.update({column: cell for column, cell in row.items() if cell})
            self.rows = [other for other in self.rows if other is not row]
        first["patient"] = patient
        self._rows_of[patient] = [first]
        self.problems.pop(patient, None)
        return first


def read_review(folder: Path, patients: Collection[str]) -> Review:
    """A folder without the file has no decisions."""
    return Review(_read_rows(folder / REVIEW_FILE), set(patients))


@contextmanager
def editing_review(folder: Path, patients: Collection[str]) -> Iterator[Review]:
    """Yield the review, and write it back if it was changed. A run and the explorer may both be at it."""
    (folder / PRIVATE).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / PRIVATE / "review.lock"):
        review = read_review(folder, patients)
        before = [dict(row) for row in review.rows]
        yield review
        if review.rows != before:
            _write_rows(review.rows, folder / REVIEW_FILE)


def chosen_path(folder: Path, patient: str, mask: str) -> Path:
    """The name holds the digest, so that one choice never overwrites another."""
    return folder / CHOSEN_FOLDER / f"{file_stem(patient)}-{mask}.nii.gz"


def _spellings(patients: Collection[str]) -> dict[str | None, str]:
    """Patients by their number, since a spreadsheet saves 007 as 7. A number that two share names neither."""
    sharing = defaultdict(list)
    for patient in patients:
        sharing[whole_number(patient)].append(patient)
    return {number: names[0] for number, names in sharing.items() if number is not None and len(names) == 1}


def _decision(row: Row) -> Decision:
    word = row["decision"].casefold()
    mask = row["mask_digest"].casefold()
    if word not in _ACCEPTS:
        raise InputError(f"its decision in {REVIEW_FILE} is {row['decision']!r}; write accept or reject")
    if not mask:
        return Decision(_ACCEPTS[word])
    if not _DIGEST.fullmatch(mask):
        raise InputError(f"its mask_digest in {REVIEW_FILE} is {row['mask_digest']!r}; leave that cell empty")
    return Decision(_ACCEPTS[word], mask, chosen=row["chosen"].casefold() == "yes")


def _read_rows(path: Path) -> list[Row]:
    if not path.exists() or _has_no_rows(path):
        return []
    table = read_table(path, expect=COLUMNS)
    names = {str(name): own for name in table for own in COLUMNS if column_key(str(name)) == column_key(own)}
    names[table.columns[identifier_position(list(table.columns))]] = "patient"
    with naming(path):
        find_column(table.rename(columns=names), "decision")
    cells = table.rename(columns=names).fillna("")
    return [dict.fromkeys(COLUMNS, "") | dict(row) for _, row in cells.iterrows()]


def _has_no_rows(path: Path) -> bool:
    """Whether the file is empty or ends with its header, which `read_table` would refuse."""
    rows = list(next(read_grids(path)).rows.values())
    return not rows or "decision" in map(column_key, rows[-1])


def _write_rows(rows: list[Row], path: Path) -> None:
    filled = [row for row in rows if any(cell for column, cell in row.items() if column != "patient")]
    try:
        write_table(pd.DataFrame(filled or None, columns=None if filled else COLUMNS), path)
    except PermissionError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}); close it in other programs") from error
