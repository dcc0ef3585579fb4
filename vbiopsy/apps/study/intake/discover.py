"""`vbiopsy cohort`: write the cohort table for a folder of patients."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.study.intake.patient_folder import Row, read_patient_folder
from vbiopsy.apps.study.options import CohortOptions
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.tables import write_table
from vbiopsy.mri.files import is_image_file
from vbiopsy.mri.phases import phase_name
from vbiopsy.runs.command import command
from vbiopsy.runs.folder import PRIVATE
from vbiopsy.runs.kept import Files

CHOOSE = "CHOOSE ONE: "
"""Begins a cell with several candidates. It is no path, so the patient fails until the user has chosen."""

_MAMA_MIA_COLLECTION = re.compile(r"(DUKE|ISPY1|ISPY2|NACT)_\d+", re.IGNORECASE)
_TCIA_MANIFEST = re.compile(r"manifest-\w*\d{10,}")
_AFTER_PHASES = ("dce", "mask", "label", "box", "histology", "roi", "site")


@dataclass(frozen=True, eq=False)
class DiscoveredCohort:
    path: Path
    table: pd.DataFrame
    failures: tuple[str, ...]
    """The rows that the user must complete."""
    remarks: tuple[str, ...]

    @property
    def headline(self) -> str:
        masks, slides = (self.table[name].notna().sum() if name in self.table else 0 for name in ("mask", "histology"))
        return f"Wrote {self.path}: {len(self.table)} patients, {masks} with a mask and {slides} with histology."


@command
def discover_cohort(options: CohortOptions) -> DiscoveredCohort:
    root = options.folder.absolute()
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give the folder that holds one folder a patient")
    path = options.out.absolute() if options.out else root
    path = path if path.suffix.lower() == ".csv" else path / "cohort.csv"
    if path.exists():
        raise InputError(f"{path} exists, and may hold your edits; move it, or choose another --out")
    rows, others = _find_rows(root)
    if not rows:
        raise InputError(
            f"no folder in {root} holds DCE-MRI; give the folder that holds one folder a patient, each with DICOM "
            "files or with images named pre, post1, ..., or MAMA-MIA's folder with `images`"
        )
    table = _table(rows, path.parent)
    write_table(table, path)
    Files(path.parent).link(table, path.name, "of files")  # its paths start from that folder
    remarks = [f"patient {row.patient}: {remark}" for row in rows for remark in row.remarks]
    if others:
        remarks.append(f"{len(others)} folders hold no DCE-MRI and were left out: {some_of(others, 10)}")
    failures = tuple(f"patient {row.patient}: {problem}" for row in rows for problem in _problems(row))
    return DiscoveredCohort(path, table, failures, tuple(remarks))


def _find_rows(root: Path) -> tuple[list[Row], list[str]]:
    """The patients, and the names of the other folders."""
    images = root / "images" if (root / "images").is_dir() else root
    folders = _patient_folders(images)
    rows = [read_patient_folder(each) for each in track(folders, "Looking through folders")]
    if images.name == "images":
        _add_mama_mia(rows, images.parent / "segmentations" / "expert")
    return [row for row in rows if row.has_mri], [row.patient for row in rows if not row.has_mri]


def _patient_folders(root: Path) -> list[Path]:
    """The subfolders, except that a download from TCIA holds its patients one level deeper, by collection."""
    if _is_tcia_download(root):
        return [patient for collection in _subfolders(root) for patient in _subfolders(collection)]
    found = []
    for folder in _subfolders(root):
        found += _patient_folders(folder) if _is_tcia_download(folder) else [folder]
    return found


def _subfolders(folder: Path) -> list[Path]:
    visible = sorted(each for each in folder.iterdir() if each.is_dir() and not each.name.startswith((".", "__")))
    return [each for each in visible if not (each / PRIVATE).exists()]  # results of vbiopsy's own


def _is_tcia_download(folder: Path) -> bool:
    """The NBIA Data Retriever names the folder after its manifest, and puts a LICENSE in each collection's."""
    if _TCIA_MANIFEST.fullmatch(folder.name):
        return True
    return (folder / "metadata.csv").is_file() and any(folder.glob("*/LICENSE"))


def _add_mama_mia(rows: list[Row], experts: Path) -> None:
    files = sorted(filter(is_image_file, experts.iterdir())) if experts.is_dir() else []
    masks = {re.sub(r"\.[a-z]+(\.gz)?$", "", file.name.lower()): file for file in files}
    for row in rows:
        if row.patient.lower() in masks:
            row.files["mask"] = [masks[row.patient.lower()]]
        collection = _MAMA_MIA_COLLECTION.fullmatch(row.patient)
        if collection:
            row.texts["site"] = collection[1].upper()


def _last_phase(row: Row) -> int:
    return max((int(name[4:]) for name in row.files if name.startswith("post")), default=0)


def _table(rows: list[Row], base: Path) -> pd.DataFrame:
    def cell(paths: list[Path]) -> str:
        texts = [Path(os.path.relpath(path.parent.resolve() / path.name, base.resolve())).as_posix() for path in paths]
        return texts[0] if len(texts) == 1 else CHOOSE + " | ".join(texts)

    table = pd.DataFrame(
        {"patient": row.patient} | {name: cell(paths) for name, paths in row.files.items()} | row.texts for row in rows
    )
    posts = sorted((name for name in table if name.startswith("post")), key=lambda name: int(name[4:]))
    return table[[name for name in ("patient", "pre", *posts, *_AFTER_PHASES) if name in table]]


def _problems(row: Row) -> list[str]:
    problems = [
        f"{len(paths)} {'folders' if paths[0].is_dir() else 'files'} could be its `{name}`; "
        "keep the right one in that cell"
        for name, paths in row.files.items()
        if len(paths) > 1
    ]
    phases = map(phase_name, range(max(_last_phase(row), 1) + 1))
    missing = next((name for name in phases if name not in row.files), None)
    if missing and "dce" not in row.files:
        problems.append(f"no file is named as its `{missing}`; fill in that cell")
    return problems + row.problems
