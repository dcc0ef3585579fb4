"""The prognostic models of `vbiopsy run`: one for each outcome of the cohort table that has events enough."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.outcomes.analysis import cohort_outcomes, cohort_persons
from vbiopsy.apps.outcomes.prognosis import sections, words
from vbiopsy.apps.outcomes.prognosis.participants import Participants
from vbiopsy.apps.outcomes.prognosis.validation import Validation, validate_in_folds, validator_for
from vbiopsy.apps.outcomes.report.words import subject_of
from vbiopsy.core.errors import InputError
from vbiopsy.report.manuscript.checklist import Statement, prose
from vbiopsy.report.manuscript.wording import PLAIN, Wording
from vbiopsy.report.page import Section, Text
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.stats.settings import PrognosisSettings

NOT_HELD_OUT = "the model that made the scores was trained on this patient"
_MORE = "`vbiopsy prognosis` on scores.csv adds calibration plots, a decision curve, held-out sites and a saved model."


@dataclass(frozen=True)
class StudyPrognoses:
    sections: tuple[Section, ...]
    paragraphs: tuple[list[Statement], ...]
    """The methods of each model."""
    validations: tuple[Validation, ...]
    briefs: tuple[str, ...]
    """Each model's verdict, for a first screen."""

    @property
    def methods(self) -> str:
        return " ".join(map(prose, self.paragraphs))


def study_prognoses(
    scores: pd.DataFrame,
    clinical: pd.DataFrame,
    folds: pd.Series,
    trained_on: Collection[str],
    folder: ResultsFolder,
    config: Config,
    wording: Wording = PLAIN,
) -> StudyPrognoses:
    """`trained_on` are the patients whose scores are not out of fold."""
    settings = config.survival
    persons = cohort_persons(scores.index, clinical, folder)
    page = []
    methods = []
    validations = []
    for read in cohort_outcomes(clinical, settings) if scores.size else []:
        try:
            outcome = read()
        except InputError:  # the analysis of single scores says why
            continue
        participants = Participants.of(scores, outcome, folds, persons)
        people = persons[participants.patients.scores.index]
        participants = participants.without(
            people.isin(persons[persons.index.isin(trained_on)]).to_numpy(), NOT_HELD_OUT
        )
        try:
            validator = validator_for(participants, PrognosisSettings(), settings.curve_groups, config.seed)
        except InputError as error:
            page.append(
                Section(words.title(participants, wording), [Text(f"No model of all the scores was made; {error}.")])
            )
            continue
        validation = validate_in_folds(participants, validator)
        blocks = sections.summary(validation, words.cautions(validation), Text)
        blocks += sections.risk_groups(validation, "prognosis_kaplan_meier")
        page.append(Section(words.title(participants, wording), [*blocks, Text(_MORE)]))
        methods.append(words.development_methods(validation, validator, wording))
        validations.append(validation)
    if validations:
        folder.write_table("prognosis.csv", _by_outcome(validations, [each.performance for each in validations]))
        predictions = _by_outcome(validations, [each.first_repeat for each in validations])
        folder.write_table("prognosis_predictions.csv", predictions)
    briefs = tuple(
        words.brief(each, f"In one model of {subject_of(each.participants.outcome, wording)}, the scores")
        for each in validations
    )
    return StudyPrognoses(tuple(page), tuple(methods), tuple(validations), briefs)


def _by_outcome(validations: list[Validation], tables: list[pd.DataFrame]) -> pd.DataFrame:
    names = [each.participants.outcome.name for each in validations]
    return pd.concat(tables, keys=names, names=["outcome"]).reset_index("outcome")
