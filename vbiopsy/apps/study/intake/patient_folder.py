"""The cells of one row of a cohort table, from the names of the files in a patient's folder."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from vbiopsy.core.errors import some_of
from vbiopsy.histology.dicom import find_dicom_slides
from vbiopsy.histology.inputs import BAG_SUFFIXES, SLIDE_SUFFIXES, TIFF_SUFFIXES
from vbiopsy.mri.dicom.dataset import files_in
from vbiopsy.mri.dicom.survey import Survey, examinations, survey
from vbiopsy.mri.files import is_image_file
from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.words import TUMOR_WORDS, words_of

_MASK_WORDS = {"mask", "seg", "segmentation", "label", "labels", "roi", "gt"}
_BOX_WORDS = {"box", "bbox"}
_NOT_TUMOR_WORDS = {"tissue", "breast", "fgt", "gland", "body", "vessel", "vessels"}
_NOT_PHASE_WORDS = {"sub", "subtraction", "mip", "t2", "stir", "dwi", "adc"}
_TILE_FOLDERS = ("histology", "tiles")
_OUTLINE_SUFFIXES = (".geojson", ".xml", ".ndpa")
_CHANNEL = re.compile(r"_(0\d{3})\.[a-z.]+$", re.IGNORECASE)
_PRE = re.compile(r"\bpre(contrast)?\b")
_POST = re.compile(r"\bpost(?: ?contrast)?\b(?: (\d+))?")
_NUMBERED = re.compile(r"\b(?:phase|ph|dce|dyn) (\d+)$")


@dataclass
class Row:
    """Several paths in one cell are candidates, between which the user must choose."""

    patient: str
    files: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    texts: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def has_mri(self) -> bool:
        return any(name in ("pre", "dce") or name.startswith("post") for name in self.files)


def read_patient_folder(folder: Path) -> Row:
    row = Row(folder.name)
    files = files_in(folder)
    images = [file for file in files if is_image_file(file)]
    for file in images:
        column = _column(file, _words(file, folder))
        if column:
            row.files[column].append(file)
    if "pre" in row.files:
        row.files.pop("dce", None)
    elif not row.has_mri:
        unnamed = [file for file in images if _could_be_dce(file, row, folder)]
        if len(unnamed) == 1:
            row.files["dce"] = unnamed
    found = Survey((), ())
    if not row.has_mri or "mask" not in row.files:
        found = survey(file for file in files if not is_image_file(file))
        _add_dicom(row, folder, found)
    unused = [file.name for file in images if not any(file in paths for paths in row.files.values())]
    if unused and row.has_mri and "mask" not in row.files:
        row.remarks.append(f"no file is named as its mask; fill in that cell if it is among {some_of(unused)}")
    _add_histology(row, folder, files, set(found.images))
    return row


def _words(path: Path, folder: Path) -> list[str]:
    """The words of a name, less the patient's identifier and the ending."""
    name = re.sub(r"\.(nii\.gz|nii|nrrd|nhdr|mha|mhd)$", "", path.name.lower())
    identifier = re.escape(folder.name.lower())
    return words_of(re.sub(rf"^{identifier}(?![a-z0-9])", "", name))


def _column(path: Path, words: list[str]) -> str:
    """The column that a file or folder belongs in; empty if none."""
    if _BOX_WORDS.intersection(words):
        return "box"
    if (_MASK_WORDS | TUMOR_WORDS).intersection(words):
        return "mask" if TUMOR_WORDS.intersection(words) or not _NOT_TUMOR_WORDS.intersection(words) else ""
    if _NOT_PHASE_WORDS.intersection(words):
        return ""
    text = " ".join(words)
    if _PRE.search(text):
        return "pre"
    post = _POST.search(text)
    if post:
        return f"post{max(int(post[1] or 1), 1)}"
    number = _CHANNEL.search(path.name) or _NUMBERED.search(text)
    if number:
        return phase_name(int(number[1]))
    return "dce" if {"dce", "dyn", "dynamic"}.intersection(words) else ""


def _could_be_dce(file: Path, row: Row, folder: Path) -> bool:
    taken = any(file in paths for paths in row.files.values())
    return not taken and not (_NOT_PHASE_WORDS | _MASK_WORDS).intersection(_words(file, folder))


def _add_dicom(row: Row, folder: Path, found: Survey) -> None:
    if found.images and not row.has_mri:
        series = sorted({file.parent for file in found.images})
        named = {each: _column(each, _words(each, folder)) for each in series if len(_words(each, folder)) <= 2}
        phases = {each: column for each, column in named.items() if column == "pre" or column.startswith("post")}
        # Folders named just `pre`, `post1`, ... are the user's own sorting; anything else is left to the headers.
        if {"pre", "post1"} <= set(phases.values()):
            for each, column in phases.items():
                row.files[column].append(each)
        else:
            _add_examinations(row, folder, found.images)
    if found.masks and "mask" not in row.files:
        tumors = [mask for mask in found.masks if mask.tumor_labels]
        if not tumors:
            row.remarks.append("its DICOM-SEG or RTSTRUCT names no tumor, so it is not used as the mask")
            return
        row.files["mask"] = [mask.path for mask in tumors]
        if len(tumors) == 1 and len(tumors[0].tumor_labels) == 1:
            row.texts["label"] = str(tumors[0].tumor_labels[0])


def _add_examinations(row: Row, folder: Path, images: tuple[Path, ...]) -> None:
    """The patient's folder or, where it holds several examinations, the folder of each as a candidate."""
    found = examinations(images)
    folders = sorted({examination.folder for examination in found})
    row.files["dce"] = folders if len(folders) > 1 else [folder]
    people = len({examination.person for examination in found})
    if people > 1:
        row.problems.append(
            f"its DICOM files are of {people} people; if it holds one folder a patient, give it to `vbiopsy cohort`"
        )


def _add_histology(row: Row, folder: Path, files: list[Path], mri: set[Path]) -> None:
    def ending_in(suffixes: tuple[str, ...]) -> list[Path]:
        return [file for file in files if file.suffix.lower() in suffixes]

    dicom = find_dicom_slides(file for file in files if file not in mri).stems
    slides = [*ending_in(SLIDE_SUFFIXES), *dicom] or ending_in(BAG_SUFFIXES) or ending_in(TIFF_SUFFIXES)
    if slides:
        row.files["histology"] = [Path(os.path.commonpath(file.parent if file in dicom else file for file in slides))]
    else:
        tiles = [each for each in sorted(folder.iterdir()) if each.is_dir() and each.name.lower() in _TILE_FOLDERS]
        if tiles:
            row.files["histology"] = tiles
    outlines = ending_in(_OUTLINE_SUFFIXES)
    names = {name for slide in slides for name in (slide.stem, slide.name, dicom.get(slide))}
    matched = [file for file in outlines if file.stem in names]
    # NDP.view saves an NDPA for any pin or ruler, so a file that was exported on purpose comes first.
    exported = [file for file in matched if file.suffix.lower() != ".ndpa"]
    candidates = exported or ending_in((".geojson",)) or matched
    if len(slides) == 1 and candidates:
        row.files["roi"] = candidates
    elif matched:
        row.files["roi"] = [Path(os.path.commonpath([file.parent for file in matched]))]
