"""The outcomes, the paper's tables and the page of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from vbiopsy.apps.outcomes.analysis import OutcomeResult, analyze_outcomes
from vbiopsy.apps.outcomes.inputs import read_meanings
from vbiopsy.apps.outcomes.prognosis import words as prognosis_words
from vbiopsy.apps.outcomes.prognosis.in_study import StudyPrognoses, study_prognoses
from vbiopsy.apps.outcomes.prognosis.sections import analyzed_in
from vbiopsy.apps.outcomes.report.cohort import sample_statements
from vbiopsy.apps.study.imaging.kinetic_words import kinetic_methods
from vbiopsy.apps.study.imaging.outcome import Imaging
from vbiopsy.apps.study.report.account import Account
from vbiopsy.apps.study.report.cohort import DESCRIBED, study_characteristics, study_flow, with_derived
from vbiopsy.apps.study.report.imaging_methods import imaging_methods, review_methods
from vbiopsy.apps.study.report.patients import PatientView, example_row, patients_section
from vbiopsy.apps.study.report.sections import background_sections, result_sections, study_answers
from vbiopsy.apps.study.report.summary import ranked_scores, summary_section
from vbiopsy.apps.study.run.histology_stage import Targets
from vbiopsy.apps.study.run.nearest_tiles import nearest_table, nearest_tiles
from vbiopsy.apps.study.run.study_stage import StudyRecord
from vbiopsy.core.tables import read_features
from vbiopsy.inputs.cohort import Cohort
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.report.manuscript.characteristics import TUMOR_VOLUME
from vbiopsy.report.manuscript.checklist import Item, Statement, said
from vbiopsy.report.manuscript.flow import Flow
from vbiopsy.report.manuscript.paper import Paper
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.page import Cards, Section
from vbiopsy.report.tumor import sampling_methods, tumor_methods
from vbiopsy.report.words import with_interval
from vbiopsy.runs.config import Config
from vbiopsy.runs.kept import Files
from vbiopsy.runs.results import Results
from vbiopsy.runs.status import Status
from vbiopsy.stats.bootstrap import Estimate

SCORES_ON_A_CARD = 3


@dataclass(frozen=True)
class RunPage:
    cohort: Cohort
    imaging: Imaging
    targets: Targets
    study: StudyRecord
    previews: Mapping[str, MaskPreview]
    folder: Results
    config: Config

    def write(self, statuses: Sequence[Status], to_check: Sequence[Section]) -> list[Section]:
        """Write the tables, and return the sections."""
        account, wording = self._account, self._wording
        if not self.study.tiles:
            return [summary_section(account, self._flow(statuses), wording), *to_check]
        outcomes, prognoses = self._outcomes()
        paper = self._paper(statuses, outcomes, prognoses)
        self.folder.write_tables(paper.tables)
        views = self._views()
        findings = [*outcomes.briefs, *prognoses.briefs, *outcomes.problems]
        return [
            summary_section(account, paper.flow, wording, findings, self._example(views)),
            *result_sections(account, wording),
            *outcomes.sections,
            *prognoses.sections,
            paper.cohort_section(),
            patients_section(views),
            *background_sections(account, wording),
            *to_check,
            paper.methods_section(),
        ]

    @cached_property
    def _account(self) -> Account:
        return Account.from_json(self.study.account)

    @cached_property
    def _facts(self) -> pd.DataFrame:
        """A model's own radiomics may lack the volume, which the mask then gives."""
        volumes = pd.DataFrame({TUMOR_VOLUME: {name: mask.volume_mm3 for name, mask in self.previews.items()}})
        return with_derived(with_derived(self.cohort.table, self._account.derived), volumes)

    @cached_property
    def _wording(self) -> Wording:
        return Wording.of(self.config.manuscript, self._facts, self._account.scores, self._account.failed_scores)

    def _outcomes(self) -> tuple[OutcomeResult, StudyPrognoses]:
        folder, config, table, wording = self.folder, self.config, self.cohort.table, self._wording
        meanings = read_meanings(folder.path)
        scores = pd.DataFrame(index=list(self.study.tiles))
        if len(meanings):
            scores = read_features(folder.path / "scores.csv").values
        validated = pd.Series(~scores.columns.isin(wording.failed), scores.columns)
        folds = pd.Series(self.study.folds)
        return (
            analyze_outcomes(scores, table, folds, folder, config.survival, validated, meanings, config.seed, wording),
            study_prognoses(scores, table, folds, self.study.seen_in_training, folder, config, wording),
        )

    def _flow(self, statuses: Sequence[Status]) -> Flow:
        return study_flow(statuses, self._account, "Patients in the cohort", "With a virtual biopsy")

    def _paper(self, statuses: Sequence[Status], outcomes: OutcomeResult, prognoses: StudyPrognoses) -> Paper:
        account, wording = self._account, self._wording
        flow = self._flow(statuses)
        modelled = [analyzed_in(each.participants, wording, fits_clinical=False) for each in prognoses.validations]
        analyzed = [*outcomes.analyzed, *modelled]
        steps = [one.step(flow.steps[-1], account.persons.keys()) for one in analyzed]
        answers = [
            *study_answers(account),
            *outcomes.answers,
            *(answer for each in prognoses.validations for answer in prognosis_words.answers(each)),
            *sample_statements(analyzed),
            said("radiomics.csv holds every patient's features.", Item.SHARING_FEATURES),
        ]
        methods = [self._imaging_methods(), account.methods, self._tumor_methods(), *outcomes.paragraphs]
        return Paper(
            replace(flow, analyses=[*flow.analyses, *steps]),
            study_characteristics(self._facts, account, wording, self.config.survival),
            DESCRIBED,
            [*methods, *prognoses.paragraphs],
            answers,
        )

    def _imaging_methods(self) -> list[Statement]:
        imaging, config = self.imaging, self.config
        n_segmented = sum(imaging.origins[patient] != "own" for patient in self.study.tiles)
        review = review_methods(imaging.standings, imaging.origins)
        return [
            *imaging_methods(config.mri, config.segmentation, config.radiomics, n_segmented, review),
            said(kinetic_methods(imaging.kinetic_phases.values()), Item.FEATURE_CLASSES),
        ]

    def _tumor_methods(self) -> list[Statement]:
        chooser = self.targets.chooser
        text = tumor_methods(chooser, self.config.histology.roi_threshold) if chooser else ""
        sampling = sampling_methods(self.targets.sampled_slides(), self.config.histology.mean_tolerance)
        return [said(text, Item.REFERENCE_STANDARD), said(sampling, Item.REFERENCE_STANDARD)]

    def _views(self) -> list[PatientView]:
        study, folder = self.study, self.folder
        examples = self.targets.example_tiles()
        nearest = {}
        if examples:
            features = read_features(folder.path / "features.csv").values
            nearest = nearest_tiles(features.loc[list(study.tiles)], self.targets)
            folder.write_table("nearest.csv", nearest_table(nearest))
        scores = self._score_texts()
        return [
            PatientView(
                patient=name,
                mask=self.previews[name],
                own_tile=examples.get(name),
                tiles=tiles.moved(folder.path.joinpath),
                scores=scores[name],
                fold=study.folds[name],
                out_of_range=name in study.out_of_range,
                nearest=nearest.get(name, ()),
            )
            for name, tiles in study.tiles.items()
        ]

    def _score_texts(self) -> dict[str, list[str]]:
        texts: dict[str, list[str]] = {name: [] for name in self.study.tiles}
        shown = (self._wording.settings.show or ranked_scores(self._account))[:SCORES_ON_A_CARD]
        intervals = Files(self.folder.path).table("intervals").reset_index() if shown else pd.DataFrame()
        for score in shown:
            rows = intervals.loc[intervals["score"] == score, ["patient", "value", "low", "high"]]
            for patient, *numbers in rows.itertuples(index=False):
                texts[patient].append(f"{self._wording.score(score)} {with_interval(Estimate(*numbers), '.2f')}")
        return texts

    def _example(self, views: Sequence[PatientView]) -> Cards:
        evaluation = self._account.evaluation
        typical = [view for view in views if evaluation and view.patient == evaluation.typical_patient]
        if typical and (typical[0].own_tile or not any(view.own_tile for view in views)):
            return example_row(typical[0], "The patient with the median error.")
        if with_tiles := [view for view in views if view.own_tile]:
            return example_row(with_tiles[0], "The first patient with a tile of their own.")
        return example_row(views[0], "The first patient.")
