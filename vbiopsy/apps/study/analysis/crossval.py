"""Cross-validating a table of radiomics against a table of histology features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from vbiopsy.apps.study.analysis.exchange import STUDY_OUTPUTS, StudyResult, Summarized
from vbiopsy.apps.study.analysis.study import run_study
from vbiopsy.apps.study.analysis.tables import read_perturbed, read_study_tables
from vbiopsy.apps.study.options import CrossvalOptions
from vbiopsy.apps.study.report.patients import virtual_picture
from vbiopsy.core.errors import InputError
from vbiopsy.histology.tiles import read_tile
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Card, Cards, Picture, Section, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import recorded_pack, with_pack
from vbiopsy.runs.results import Results
from vbiopsy.runs.status import Status, status_table

MOST_PATIENTS_PICTURED = 60


@dataclass(frozen=True, eq=False)
class CrossvalResult(Summarized):
    study: StudyResult
    notes: tuple[str, ...]
    """Which rows and columns of the tables were used."""

    @property
    def agreement(self) -> pd.DataFrame:
        return self.study.agreement


@command
def crossval(options: CrossvalOptions) -> CrossvalResult:
    pack = None
    if options.pack or recorded_pack(options.out):
        options, pack = with_pack(options)
    elif options.tissue:
        raise InputError("--tissue chooses among a pack's scores; give --pack, or leave it out")
    with Results(options, *STUDY_OUTPUTS) as folder:
        inputs, notes = read_study_tables(options.radiomics, options.histology, options.cohort, options.config, pack)
        empty = inputs.radiomics.isna().all(axis=1)
        changed = [read_perturbed(path, list(inputs.radiomics.index)) for path in options.perturbed]
        inputs = replace(inputs, radiomics=inputs.radiomics[~empty], perturbed=changed)
        study = run_study(inputs, folder, options.config, pack, extrapolate=options.extrapolate)

        statuses = [_status(name, blank, study) for name, blank in empty.items()]
        notices = pack_notices(pack.manifest) if pack else []
        folder.finish("Cross-validation", _sections(study, statuses, notes), notices, statuses)
    failures = tuple(str(status) for status in statuses if status.patient not in study.folds)
    return CrossvalResult(folder.path, study.headline, failures, study, tuple(notes))


def _status(patient: str, blank: bool, study: StudyResult) -> Status:
    if blank:
        return Status(patient, "failed", "table", "all of its radiomics are missing; fill in or remove the row")
    if patient in study.out_of_range:
        return Status(patient, "out-of-range", "encoder", study.out_of_range[patient])
    return Status(patient)


def _sections(study: StudyResult, statuses: Sequence[Status], notes: Sequence[str]) -> list[Section]:
    cards = [
        Card(
            patient,
            [virtual_picture(tiles, len(study.tiles))]
            + [Picture.of(read_tile(path), "Alternative (synthetic)") for path in tiles.compatible[:2]],
            warning="Far outside the training cohort: an extrapolation." if patient in study.out_of_range else "",
        )
        for patient, tiles in list(study.tiles.items())[:MOST_PATIENTS_PICTURED]
    ]
    about = Text(
        "Synthetic images, no pictures of tissue. Alternatives are appearances that the MRI does not rule out."
    )
    return [
        study.verdict,
        *study.sections,
        *([Section("Virtual biopsies", [about, Cards(cards, shown=6)])] if cards else []),
        Section("Tables", [Text(note) for note in notes]),
        *left_out_section(status_table(statuses)),
        study.methods,
    ]
