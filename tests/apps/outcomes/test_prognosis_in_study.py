"""The prognostic models that `vbiopsy run` adds."""

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.outcomes import simulate_patients
from vbiopsy.apps.outcomes.prognosis.in_study import NOT_HELD_OUT, study_prognoses
from vbiopsy.runs.folder import ResultsFolder

TABLE = simulate_patients(100, effect=1)


@pytest.fixture
def in_a_run(tmp_path):
    def prognoses(cohort, trained_on=(), **settings):
        config = vbiopsy.Config(survival=settings)
        with ResultsFolder(tmp_path, "run") as folder:
            return study_prognoses(TABLE[["signal"]], cohort, TABLE["fold"], trained_on, folder, config)

    return prognoses


def test_each_outcome_gets_a_model_of_the_persons_whose_scores_are_held_out(in_a_run, tmp_path):
    cohort = TABLE.astype(str).assign(person=["same", "same", *TABLE.index[2:]], site=np.nan)
    found = in_a_run(cohort, ["001", "005"], covariates=["age"], strata=["site"], binary_outcomes=["response"])
    assert [section.title for section in found.sections] == ["Prognostic model", "Prognostic model: response"]
    left_out = found.validations[0].participants.left_out
    assert left_out["patient"][left_out["reason"] == NOT_HELD_OUT].tolist() == ["000", "005"]
    predictions = pd.read_csv(tmp_path / "prognosis_predictions.csv")
    assert predictions["outcome"].value_counts().to_dict() == {"event": 97, "response": 97}
    performance = pd.read_csv(tmp_path / "prognosis.csv", index_col=["outcome", "model", "metric"])
    assert performance.loc[("event", "combined", "c_index"), "ci_low"] > 0.5


@pytest.mark.parametrize(("events", "trained_on"), [(np.arange(100) < 19, ()), (TABLE["event"], TABLE.index)])
def test_too_few_events_cost_a_run_only_the_model(in_a_run, tmp_path, events, trained_on):
    (section,) = in_a_run(TABLE.assign(event=events).astype(str), trained_on).sections
    assert "too few events" in section.blocks[0].text
    assert not list(tmp_path.glob("*.csv"))


@pytest.mark.parametrize("event", [None, TABLE["event"] + 1])
def test_an_outcome_that_is_absent_or_unreadable_adds_nothing(in_a_run, event):
    cohort = TABLE[["age"]] if event is None else TABLE.assign(event=event)
    assert in_a_run(cohort.astype(str)).sections == ()
