import numpy as np
import pandas as pd
import pytest

from vbiopsy.core.errors import InputError
from vbiopsy.stats.outcomes.clinical import SurvivalColumns, read_binary, read_survival
from vbiopsy.stats.outcomes.coding import read_events
from vbiopsy.stats.settings import SurvivalSettings


def events(cells, name="status", positive=()):
    return read_events(pd.Series(cells, name=name, dtype=object), positive, "--event-value").happened.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "0"], ["1.0", "0.0"], ["1,0", "0,0"], ["Dead", "ALIVE"], ["TRUE", "false"], ["yes", "No"],
        ["1:DECEASED", "0:LIVING"], ["Recurred/Progressed", "DiseaseFree"], ["pCR", "non-pCR"], ["dead", "censored"],
    ],
)  # fmt: skip
def test_usual_codings_need_no_option(cells):
    assert events([*cells, np.nan]) == pytest.approx([1, 0, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("status", ["1", "2"]), ("status", ["0", "1", "2"]), ("status", ["-1", "1"]), ("status", ["dead", "lost"]),
        ("status", ["alive", "relapse", "dead"]), ("censored", ["0", "1"]), ("CNSR", ["0", "1"]),
        ("is_alive", ["yes", "no"]),
    ],
)  # fmt: skip
def test_an_ambiguous_coding_is_refused_with_the_option_that_settles_it(name, cells):
    with pytest.raises(InputError, match="--event-value"):
        events(cells, name)


def test_stated_values_settle_the_coding():
    assert events(["1", "2.0", "3"], positive=["2", "3"]) == [0, 1, 1]
    assert events(["0", "1"], "censored", positive=["0"]) == [1, 0]
    assert events(["Dead", "Alive"], "alive") == [1, 0]


def test_a_stated_value_that_never_occurs_is_refused():
    with pytest.raises(InputError, match="never holds died"):
        events(["dead", "alive"], positive=["died"])


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "event": ["1", "1", "0", "0", "0"],
            "local": ["30", np.nan, np.nan, np.nan, np.nan],
            "distant": ["20", "50", np.nan, np.nan, np.nan],
            "seen": ["90", "90", "70", "80", "60"],
            "age": ["50", "999", "61.5", "70", "45"],
            "stage": ["II", "ii", "III", "I", "I"],
            "t": ["1", "2", "is", "3", "1"],
        }
    )


def test_time_is_built_from_several_columns(table):
    outcome = read_survival(table, SurvivalColumns("event", ("local", "distant"), ("seen",)), SurvivalSettings())
    assert outcome.time.tolist() == [20, 50, 70, 80, 60]


def test_a_time_that_only_patients_with_the_event_have_is_refused(table):
    with pytest.raises(InputError, match=r"3 of 3 without it.*--follow-up"):
        read_survival(table, SurvivalColumns("event", ("distant",)), SurvivalSettings())


def test_covariates_are_numbers_or_categories_and_may_have_their_own_missing_code(table):
    settings = SurvivalSettings(covariates=["Age", "stage"], categorical=["t"], missing_values={"AGE": [999]})
    covariates = read_binary(table, "event", settings).covariates
    assert covariates.age.tolist() == pytest.approx([50, np.nan, 61.5, 70, 45], nan_ok=True)
    assert covariates.stage.tolist() == ["II", "II", "III", "I", "I"]
    assert covariates.t.tolist() == table.t.tolist()


def test_a_stray_word_among_numbers_is_refused(table):
    with pytest.raises(InputError, match=r"'is'.*--missing.*--categorical"):
        read_binary(table, "event", SurvivalSettings(covariates=["t"]))


def test_the_outcome_cannot_be_its_own_covariate(table):
    with pytest.raises(InputError, match="part of the outcome"):
        read_binary(table, "event", SurvivalSettings(strata=["Event"]))
