"""Cross-validating a table of radiomics against a table of histology features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from vbiopsy.apps.study.analysis.applying import require_no_study
from vbiopsy.apps.study.analysis.checks import checked_wording
from vbiopsy.apps.study.analysis.exchange import STUDY_OUTPUTS, StudyInputs, StudyResult, Summarized
from vbiopsy.apps.study.analysis.patients import read_derived
from vbiopsy.apps.study.analysis.study import run_study, study_scores
from vbiopsy.apps.study.analysis.tables import read_perturbed, read_study_tables
from vbiopsy.apps.study.options import CrossvalOptions
from vbiopsy.apps.study.report.cohort import DESCRIBED, study_characteristics, study_flow, with_derived
from vbiopsy.apps.study.report.patients import virtual_picture
from vbiopsy.apps.study.report.sections import background_sections, result_sections, study_answers
from vbiopsy.apps.study.report.summary import summary_section
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.encoder.manifest import find_model, find_model_pack
from vbiopsy.encoder.model import Model, load_model
from vbiopsy.encoder.settings import TRAINED_NOTE
from vbiopsy.histology.tiles import read_tile
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.manuscript.paper import Paper
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Card, Cards, Picture, Section, Table, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.config import Config
from vbiopsy.runs.latest import record_latest
from vbiopsy.runs.pack_choice import announce_pack, recorded_pack, with_pack
from vbiopsy.runs.results import Results
from vbiopsy.runs.status import Status, status_table

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

MOST_PATIENTS_PICTURED = 60
FITTING_OPTIONS = ("design", "folds", "repeats", "stratify", "perturbed")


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
    if options.model is None:
        model = None
        options, pack = _for_fitting(options)
    else:
        model = load_model(options.model)
        pack = _for_applying(options, options.model, model)
    if options.tissue and pack is None:
        raise InputError("--tissue chooses among a pack's scores; give --pack, or leave it out")
    with Results(options, *STUDY_OUTPUTS) as folder:
        inputs, notes = read_study_tables(options, pack, model)
        empty = inputs.radiomics.isna().all(axis=1)
        changed = [read_perturbed(path, list(inputs.radiomics.index)) for path in options.perturbed]
        inputs = replace(inputs, radiomics=inputs.radiomics[~empty], perturbed=changed)
        facts = with_derived(inputs.cohort, read_derived(inputs, options.config.validation))
        wording = checked_wording(facts, _score_names(inputs, pack, model, options.config), options.config)
        study = run_study(inputs, folder, options.config, pack, model, options.extrapolate)
        record_latest(folder, (), {}, {}, options.model and find_model(options.model))

        statuses = [_status(name, blank, study) for name, blank in empty.items()]
        notices = pack_notices(pack.manifest) if pack else []
        title = "Cross-validation" if model is None else "A saved model, applied to tables"
        wording = wording.with_failed(study.failed_scores)
        paper = Paper(
            study_flow(statuses, study.account, "Patients with radiomics", "With predicted histology"),
            study_characteristics(facts, study.account, wording, options.config.survival),
            DESCRIBED,
            [study.account.methods],
            study_answers(study.account),
        )
        folder.write_tables(paper.tables)
        folder.finish(title, _sections(study, paper, wording, statuses, notes), notices, statuses)
    failures = tuple(str(status) for status in statuses if status.patient not in study.folds)
    return CrossvalResult(folder.path, study.headline, failures, study, tuple(notes))


def _for_fitting(options: CrossvalOptions) -> tuple[CrossvalOptions, "Pack | None"]:
    if options.histology is None:
        raise InputError("give --histology, or apply a saved model with --model; see `vbiopsy crossval --help`")
    return with_pack(options) if options.pack or recorded_pack(options.out) else (options, None)


def _for_applying(options: CrossvalOptions, folder: Path, model: Model) -> "Pack | None":
    require_no_study(options.out)
    idle = [f"--{name}" for name in FITTING_OPTIONS if options.was_given(name)]
    if idle:
        raise InputError(f"--model fits nothing, so it has no use for {some_of(idle)}; leave out one or the other")
    if model.manifest.pack is None and options.pack is None:
        return None
    from vbiopsy.packs.pack import load_pack  # tables alone need no torch

    found = find_model_pack(folder, options.pack)
    announce_pack(found, ", the model's own")
    return load_pack(found, options.device, options.config.histology.extractor_weights)


def _score_names(inputs: StudyInputs, pack: "Pack | None", model: Model | None, config: Config) -> Sequence[str]:
    if pack is not None:
        return study_scores(pack, config, model).score_names
    return model.manifest.score_names if model else [str(name) for name in inputs.histology.columns]


def _status(patient: str, blank: bool, study: StudyResult) -> Status:
    if blank:
        return Status(patient, "failed", "table", "all of its radiomics are missing; fill in or remove the row")
    notes = [TRAINED_NOTE] if patient in study.seen_in_training else []
    if patient in study.out_of_range:
        return Status(patient, "out-of-range", "encoder", "; ".join([study.out_of_range[patient], *notes]))
    return Status(patient, message="; ".join(notes))


def _sections(
    study: StudyResult, paper: Paper, wording: Wording, statuses: Sequence[Status], notes: Sequence[str]
) -> list[Section]:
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
        summary_section(study.account, paper.flow, wording),
        *result_sections(study.account, wording),
        paper.cohort_section(*map(Text, notes)),
        *([_trained_section(study)] if study.seen_in_training else []),
        *([Section("Virtual biopsies", [about, Cards(cards, shown=6)])] if cards else []),
        *background_sections(study.account, wording),
        *left_out_section(status_table(statuses)),
        paper.methods_section(),
    ]


def _trained_section(study: StudyResult) -> Section:
    patients = pd.DataFrame({"patient": sorted(study.seen_in_training)})
    return Section("Patients who trained the model", [Table(patients, "They count in no figure of this report.", 6)])
