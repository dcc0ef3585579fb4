"""The last stage of `run`: outcomes, each patient's status, and the page that shows everything."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.study.imaging.stage import Imaging
from vbiopsy.apps.study.report.imaging_methods import imaging_methods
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
from vbiopsy.report.masks import masks_section
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Block, Html, Section, Text
from vbiopsy.runs.results import Results
from vbiopsy.runs.resume import code_digest, keys_of, reuse_or_make
from vbiopsy.runs.status import Status, cohort_statuses, status_table


@dataclass(frozen=True)
class RunRecord:
    headline: str
    statuses: tuple[Status, ...]
    failures: tuple[str, ...]
    """One line for each patient who got no tile or score."""


def report_stage(
    cohort: Cohort,
    imaging: Imaging,
    targets: Targets,
    study: StudyRecord,
    failed: dict[str, Status],
    folder: Results,
    plan: Plan,
) -> RunRecord:
    def report() -> RunRecord:
        previews = imaging.previews()
        notes = {name: [*mask.doubts, *mask.notes, *targets.notes(name)] for name, mask in previews.items()}
        for name in study.seen_in_training:
            notes[name].append(TRAINED_NOTE)
        flagged = {
            name: Status(name, "out-of-range", "encoder", "; ".join([why, *notes[name]]))
            for name, why in study.out_of_range.items()
        }
        statuses = cohort_statuses(cohort.names, flagged | failed, notes)
        sections = _sections(cohort, previews, targets, study, statuses, folder, plan)
        folder.finish("Virtual biopsy", sections, pack_notices(read_manifest(plan.pack)) + cohort.notices, statuses)
        failures = tuple(str(status) for status in statuses if status.patient not in study.tiles)
        return RunRecord(study.headline, statuses, failures)

    depends_on = [
        study.key,
        keys_of(imaging.masks),
        keys_of(targets.entries),
        failed,
        cohort.names,
        cohort.skipped,
        cohort.table.to_csv(),
        plan.config,
        folder.recorded_options(),
        code_digest(*STUDY_CODE, "apps/outcomes", "mri", "radiomics"),
    ]
    return reuse_or_make(folder, "report", depends_on, report, RunRecord)


def _sections(
    cohort: Cohort,
    previews: Mapping[str, MaskPreview],
    targets: Targets,
    study: StudyRecord,
    statuses: tuple[Status, ...],
    folder: Results,
    plan: Plan,
) -> list[Section]:
    problems = left_out_section(status_table(statuses))
    masks = [masks_section(previews)] if previews else []
    if not study.tiles:
        return [*(_thawed(study.verdict) or [Section("Summary", [Text(study.headline)])]), *problems, *masks]

    from vbiopsy.apps.outcomes.analysis import analyze_outcomes
    from vbiopsy.apps.outcomes.inputs import read_meanings

    meanings = read_meanings(folder.path)
    scores = (
        read_features(folder.path / "scores.csv").values if len(meanings) else pd.DataFrame(index=list(study.tiles))
    )
    validated = pd.Series(~scores.columns.isin(study.failed_scores), scores.columns)
    folds = pd.Series(study.folds)
    outcomes = analyze_outcomes(
        scores, cohort.table, folds, folder, plan.config.survival, validated, meanings, plan.config.seed
    )
    n_segmented = sum(not patient.study.mask and patient.name in study.tiles for patient in cohort.usable)
    methods: list[Block] = [
        Text(imaging_methods(plan.config.mri, plan.config.segmentation, plan.config.radiomics, n_segmented)),
        Html(study.methods),
    ]
    if outcomes.methods:
        methods.append(Text(outcomes.methods))
    return [
        *_thawed(study.verdict),
        patients_section(_views(previews, targets, study, folder)),
        *_thawed(study.sections),
        *outcomes.sections,
        *problems,
        *masks,
        Section("Methods", methods),
    ]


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
            virtual=folder.path / tiles.virtual,
            mosaic=tiles.mosaic and folder.path / tiles.mosaic,
            compatible=[folder.path / path for path in tiles.compatible],
            within_tumor=[folder.path / path for path in tiles.within_tumor],
            scores=study.shown_scores[name],
            fold=study.folds[name],
            out_of_range=name in study.out_of_range,
            nearest=nearest.get(name, ()),
        )
        for name, tiles in study.tiles.items()
    ]


def _thawed(stored: tuple[tuple[str, str], ...]) -> list[Section]:
    return [Section(title, [Html(markup)]) for title, markup in stored]
