"""The last stage of `run`: outcomes, each patient's status, and the page that shows everything."""

from collections.abc import Mapping, Sequence

import pandas as pd

from vbiopsy.apps.study.imaging.kinetic_words import kinetic_methods
from vbiopsy.apps.study.imaging.outcome import Imaging
from vbiopsy.apps.study.report.imaging_methods import imaging_methods, review_methods
from vbiopsy.apps.study.report.patients import PatientView, patients_section
from vbiopsy.apps.study.run.histology_stage import Targets
from vbiopsy.apps.study.run.nearest_tiles import nearest_table, nearest_tiles
from vbiopsy.apps.study.run.plan import STUDY_CODE, Plan
from vbiopsy.apps.study.run.study_stage import StudyRecord
from vbiopsy.core.tables import read_features
from vbiopsy.encoder.settings import TRAINED_NOTE
from vbiopsy.inputs.cohort import Cohort
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.packs.manifest import read_manifest
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Block, Html, Section, Text
from vbiopsy.report.tumor import tumor_methods, tumor_sections
from vbiopsy.runs.config import Config
from vbiopsy.runs.results import Results
from vbiopsy.runs.resume import code_digest, keys_of, reuse_or_make
from vbiopsy.runs.status import Status, cohort_statuses, status_table


def report_stage(
    cohort: Cohort,
    imaging: Imaging,
    targets: Targets,
    study: StudyRecord,
    failed: dict[str, Status],
    folder: Results,
    plan: Plan,
) -> tuple[Status, ...]:
    def report() -> tuple[Status, ...]:
        previews = imaging.previews()
        notes = {name: [*imaging.remarks(name), *mask.notes, *targets.notes(name)] for name, mask in previews.items()}
        for name in study.seen_in_training:
            notes[name].append(TRAINED_NOTE)
        flagged = {
            name: Status(name, "out-of-range", "encoder", "; ".join([why, *notes[name]]))
            for name, why in study.out_of_range.items()
        }
        statuses = cohort_statuses(cohort.names, flagged | failed, notes)
        to_check = [*left_out_section(status_table(statuses)), *imaging.masks_sections(previews)]
        to_check += tumor_sections(targets.choices, folder.path)
        if study.tiles:
            patients = patients_section(_views(previews, targets, study, folder), study.shows_failed)
            outcomes, methods = _outcomes_and_methods(cohort, imaging, study, folder, plan.config, targets.chooser)
            sections = [*_thawed(study.verdict), patients, *_thawed(study.sections), *outcomes, *to_check, methods]
        else:
            sections = [*(_thawed(study.verdict) or [Section("Summary", [Text(study.headline)])]), *to_check]
        notices = [*pack_notices(read_manifest(plan.pack)), *cohort.notices, *imaging.warnings()]
        folder.finish("Virtual biopsy", sections, notices, statuses)
        return statuses

    depends_on = [
        study.key,
        keys_of(imaging.masks),
        imaging.exported.notes,
        imaging.standings,
        imaging.strangers,
        keys_of(targets.entries),
        targets.choices,
        failed,
        cohort.names,
        cohort.skipped,
        cohort.table.to_csv(),
        plan.config,
        folder.recorded_options(),
        code_digest(*STUDY_CODE, "apps/outcomes", "mri", "radiomics"),
    ]
    return reuse_or_make(folder, "report", depends_on, report, tuple[Status, ...])


def _outcomes_and_methods(
    cohort: Cohort, imaging: Imaging, study: StudyRecord, folder: Results, config: Config, chooser: str
) -> tuple[Sequence[Section], Section]:
    from vbiopsy.apps.outcomes.analysis import analyze_outcomes
    from vbiopsy.apps.outcomes.inputs import read_meanings
    from vbiopsy.apps.outcomes.prognosis.in_study import study_prognoses

    meanings = read_meanings(folder.path)
    scores = (
        read_features(folder.path / "scores.csv").values if len(meanings) else pd.DataFrame(index=list(study.tiles))
    )
    validated = pd.Series(~scores.columns.isin(study.failed_scores), scores.columns)
    folds = pd.Series(study.folds)
    outcomes = analyze_outcomes(scores, cohort.table, folds, folder, config.survival, validated, meanings, config.seed)
    prognoses = study_prognoses(scores, cohort.table, folds, study.seen_in_training, folder, config)
    n_segmented = sum(imaging.origins[patient] != "own" for patient in study.tiles)
    review = review_methods(imaging.standings, imaging.origins)
    images = imaging_methods(config.mri, config.segmentation, config.radiomics, n_segmented, review)
    methods: list[Block] = [
        Text(f"{images} {kinetic_methods(imaging.kinetic_phases.values())}".strip()),
        Html(study.methods),
    ]
    if chooser:
        methods.append(Text(tumor_methods(chooser, config.histology.roi_threshold)))
    methods += [Text(text) for text in (outcomes.methods, prognoses.methods) if text]
    return [*outcomes.sections, *prognoses.sections], Section("Methods", methods)


def _views(
    previews: Mapping[str, MaskPreview], targets: Targets, study: StudyRecord, folder: Results
) -> list[PatientView]:
    examples = targets.example_tiles()
    nearest = {}
    if examples:
        nearest = nearest_tiles(read_features(folder.path / "features.csv").values.loc[list(study.tiles)], targets)
        folder.write_table("nearest.csv", nearest_table(nearest))
    return [
        PatientView(
            patient=name,
            mask=previews[name],
            own_tile=examples.get(name),
            tiles=tiles.moved(folder.path.joinpath),
            scores=study.shown_scores[name],
            fold=study.folds[name],
            out_of_range=name in study.out_of_range,
            nearest=nearest.get(name, ()),
        )
        for name, tiles in study.tiles.items()
    ]


def _thawed(stored: tuple[tuple[str, str], ...]) -> list[Section]:
    return [Section(title, [Html(markup)]) for title, markup in stored]
