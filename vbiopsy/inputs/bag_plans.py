"""Slides, folders of tiles or a cohort table, as a plan for each bag."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import is_table
from vbiopsy.histology.inputs import HistologyFiles, find_histology
from vbiopsy.histology.plan import (
    Plan,
    plan_files,
    plan_source,
    require_one_annotation_each,
    require_positive_mpp,
    without_normal_tissue,
)
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.source import is_auto
from vbiopsy.inputs.cohort import read_cohort, refused_rows
from vbiopsy.runs.status import Status

STAGE = "histology"
Plans = dict[str, Plan | Status]
"""By the name of the bag: its plan, or why there is none."""


def plan_bags(path: Path, roi: Path | None, mpp: float | None, settings: HistologySettings, skip: Path) -> Plans:
    if roi and not is_auto(roi) and not roi.exists():
        raise InputError(f"the annotation {roi} does not exist; check the path")
    require_positive_mpp(mpp)
    if is_table(path):
        if roi or mpp:
            raise InputError("--roi and --mpp do not apply to a cohort table; use its columns `roi` and `mpp`")
        return _plan_cohort(path, settings)
    found = find_histology(path, skip)
    require_one_annotation_each(found, roi)
    plans: Plans = {}
    for name, files in _groups(found, path).items():
        try:
            plans[name] = plan_files(name, without_normal_tissue(replace(found, files=files)), roi, mpp, settings)
        except InputError as error:
            plans[name] = Status(name, "failed", STAGE, str(error))
    return plans


def _groups(found: HistologyFiles, path: Path) -> dict[str, tuple[Path, ...]]:
    """Each slide by itself, and tiles by their folder."""
    if found.kind != "tile" or path.is_file():
        return {name: (file,) for name, file in found.by_name.items()}
    folders = defaultdict(list)
    for file in found.files:
        folders[file.parent.relative_to(path).as_posix()].append(file)
    top = path.resolve().name
    return {top if name == "." and top not in folders else name: tuple(files) for name, files in folders.items()}


def _plan_cohort(path: Path, settings: HistologySettings) -> Plans:
    cohort = read_cohort(path, needs_mri=False)
    plans: Plans = {}
    refused = refused_rows(cohort)
    for patient in cohort.patients:
        if patient.name in refused:
            plans[patient.name] = refused[patient.name]
        elif patient.histology:
            try:
                plans[patient.name] = plan_source(patient.histology, settings)
            except InputError as error:
                plans[patient.name] = Status(patient.name, "failed", STAGE, str(error))
    if not plans:
        raise InputError(f"{path} names no histology; give each slide or folder in a `histology` column")
    return plans
