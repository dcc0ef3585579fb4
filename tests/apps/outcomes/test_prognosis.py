"""`vbiopsy prognosis`, as a user runs it."""

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

import vbiopsy
from tests.support import cli
from tests.support.outcomes import simulate_patients
from vbiopsy.apps.outcomes.prognosis import sections
from vbiopsy.report.page import Text

SURVIVAL = {"time": "time", "event": "event"}
QUICK = {"repeats": 1, "outer_folds": 3, "inner_folds": 3}
MODELS = ["clinical", "scores", "combined"]


def write(folder, table, scores=("signal", "noise")):
    folder.mkdir(exist_ok=True)
    table[list(scores)].to_csv(folder / "scores.csv")
    table.drop(columns=list(scores)).to_csv(folder / "clinical.csv")
    return {"scores": folder / "scores.csv", "clinical": folder / "clinical.csv", "out": folder / "out"}


def value(performance, model, metric):
    return performance.set_index(["model", "metric"]).loc[(model, metric), "value"]


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes longer than fitting."""
    monkeypatch.setattr(sections, "validation_sections", lambda *_: [])
    monkeypatch.setattr("vbiopsy.report.manuscript.flow.Flow.plot", lambda _: Text("Flow"))


@pytest.fixture(scope="module")
def developed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prognosis")
    files = write(folder, simulate_patients(240, effect=0.9))
    ran = cli.vbiopsy(
        *("prognosis", files["scores"], "--clinical", files["clinical"], "--out", files["out"]),
        *("--time", "time", "--event", "event", "--covariate", "age", "--covariate", "stage"),
        *("--site", "site", "--horizon", 24, "--repeats", 2, "--time-unit", "months"),
    )
    assert ran.status == 0, ran.output
    assert ran.output.startswith("The scores add to the clinical model")
    return files["out"]


def test_performance_has_each_model_and_follows_from_the_predictions(developed):
    performance = pd.read_csv(developed / "performance.csv")
    assert list(performance) == ["model", "metric", "value", "ci_low", "ci_high"]
    assert performance["value"].between(performance["ci_low"], performance["ci_high"]).all()
    assert performance.query("metric == 'c_index'")["model"].tolist() == MODELS
    repeats = pd.read_csv(developed / "predictions_all_repeats.csv")
    for model in MODELS:
        by_fold = [concordance_index(f["time"], -f[model], f["event"]) for _, f in repeats.groupby(["repeat", "fold"])]
        assert value(performance, model, "c_index") == pytest.approx(np.mean(by_fold), abs=0.005)
    first = pd.read_csv(developed / "predictions.csv")
    assert first["patient"].tolist() == list(range(240))
    pd.testing.assert_frame_equal(first, repeats.query("repeat == 1").drop(columns="repeat"))


def test_the_high_risk_group_does_worse_and_each_figure_has_its_numbers(developed):
    groups = pd.read_csv(developed / "risk_groups.csv", index_col="group")
    assert groups.loc["High", "observed_low"] > groups.loc["Low", "observed_high"]
    assert groups["patients"].between(100, 140).all()
    drawn = {"auc_over_time", "calibration", "decision_curve", "discrimination", "kaplan_meier", "sites"}
    assert {file.stem for file in (developed / "figures").glob("*.csv")} == drawn | {"flow"}
    assert "by 24 months" in (developed / "report.html").read_text(encoding="utf-8")


def test_a_site_held_out_is_judged_as_an_outside_cohort_would_be(developed, tmp_path, undrawn):
    table = simulate_patients(240, effect=0.9)
    north = vbiopsy.prognosis(
        **write(tmp_path / "north", table[table["site"] == "north"]), **SURVIVAL, **QUICK, covariates=["age", "stage"]
    )
    south = write(tmp_path / "south", table[table["site"] == "south"])
    outside = vbiopsy.prognosis(**south, **SURVIVAL, model=north.folder).performance
    by_site = pd.read_csv(developed / "performance_by_site.csv")
    assert by_site.groupby("site")["patients"].first().to_dict() == {"all sites": 240, **table["site"].value_counts()}
    held_out = by_site[by_site["site"] == "south"]
    assert value(held_out, "clinical", "c_index") == pytest.approx(value(outside, "clinical", "c_index"))
    assert value(held_out, "combined", "c_index") == pytest.approx(value(outside, "combined", "c_index"), abs=0.02)


def test_a_saved_model_is_applied_unchanged_and_without_its_own_patients(developed, tmp_path):
    new = simulate_patients(300, seed=1, effect=0.9).rename(index="new-{}".format)
    table = pd.concat([new, simulate_patients(240, effect=0.9).head(7)])
    table["stage"] = table["stage"].str.lower()
    result = vbiopsy.prognosis(**write(tmp_path, table, ("noise", "signal")), **SURVIVAL, model=developed)
    assert result.left_out["reason"].tolist() == ["the model was fitted to this patient"] * 7
    risks = vbiopsy.load_prognosis(developed).predict(new)
    pd.testing.assert_frame_equal(result.predictions.set_index("patient")[list(risks)], risks)
    expected = concordance_index(new["time"], -risks["combined"], new["event"])
    assert value(result.performance, "combined", "c_index") == pytest.approx(expected)
    assert value(result.performance, "combined", "calibration_slope") == pytest.approx(1, abs=0.25)
    assert not (result.folder / "prognosis.json").exists()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(time=t["time"] * 30), SURVIVAL, "give the times in the same unit"),
        (lambda t: t.assign(age=t["age"] * 365), SURVIVAL, "the median of 'age'"),
        (lambda t: t.assign(stage=t["stage"].str.len()), SURVIVAL, "the model knows only"),
        (lambda t: t.drop(columns="age"), SURVIVAL, "no column 'age'"),
        (lambda t: t.head(12), SURVIVAL, "too few events"),
        (lambda _: simulate_patients(240, effect=0.9), SURVIVAL, "the 240 patients that the model was fitted to"),
        (lambda t: t, {"binary_outcomes": ["response"]}, "an outcome of the model's kind"),
        (lambda t: t, SURVIVAL | {"horizon": 500}, "were followed from 0 to"),
        (lambda t: t, SURVIVAL | {"covariates": ["site"]}, "no covariate site"),
    ],
)
def test_an_outside_cohort_that_does_not_fit_the_model_is_refused(developed, tmp_path, change, options, message):
    with pytest.raises(vbiopsy.InputError, match=message):
        vbiopsy.prognosis(**write(tmp_path, change(simulate_patients(seed=1))), **options, model=developed)


def test_an_outside_cohorts_scores_must_be_there_and_a_shift_is_named(developed, tmp_path, undrawn):
    table = simulate_patients(seed=1)
    with pytest.raises(vbiopsy.InputError, match=r"needs 2 scores.*no column 'noise'"):
        vbiopsy.prognosis(**write(tmp_path, table, ["signal"]), **SURVIVAL, model=developed)
    shifted = vbiopsy.prognosis(**write(tmp_path, table.assign(noise=table["noise"] + 3)), **SURVIVAL, model=developed)
    assert "For 1 of the model's 2 scores (noise)" in shifted.headline


def test_a_binary_outcome_has_an_auroc_and_noise_is_said_to_add_nothing(tmp_path):
    files = write(tmp_path, simulate_patients(200, effect=0))
    result = vbiopsy.prognosis(**files, binary_outcomes=["response"], covariates=["age"], strata=["stage"], **QUICK)
    assert result.headline.startswith("The scores add nothing to the clinical model")
    folds = [rows for _, rows in result.predictions.groupby("fold")]
    pairs = [rows["event"].sum() * (1 - rows["event"]).sum() for rows in folds]
    expected = np.average([roc_auc_score(rows["event"], rows["combined"]) for rows in folds], weights=pairs)
    assert value(result.performance, "combined", "auroc") == pytest.approx(expected)
    assert "stage: III against I" in result.model.models.clinical_terms


def test_without_covariates_the_scores_are_compared_with_chance(tmp_path):
    result = vbiopsy.prognosis(**write(tmp_path, simulate_patients(effect=1)), **SURVIVAL, **QUICK)
    assert result.headline.startswith("The scores predict the outcome better than chance")
    assert value(result.performance, "clinical", "c_index") == 0.5
    assert result.predictions["scores"].equals(result.predictions["combined"])


def test_row_order_second_rows_of_a_person_and_one_table_for_both_change_nothing(tmp_path, undrawn):
    table = simulate_patients()
    options = SURVIVAL | QUICK | {"covariates": ["age"]}
    plain = vbiopsy.prognosis(**write(tmp_path, table), **options)
    table["person"] = "person " + table.index
    twice = pd.concat([table, table.head(60).rename(index="{}b".format)]).sample(frac=1, random_state=0)
    both = tmp_path / "both.csv"
    twice.drop(columns="response").to_csv(both)
    messy = vbiopsy.prognosis(both, clinical=both, **options)
    pd.testing.assert_frame_equal(messy.predictions, plain.predictions)
    assert len(messy.left_out) == 60


def test_a_missing_covariate_or_score_leaves_nobody_out_but_a_missing_outcome_does(tmp_path, undrawn):
    table = simulate_patients()
    table.loc["000":"009", ["age", "stage", "signal"]] = np.nan
    table.loc["020", "event"] = np.nan
    result = vbiopsy.prognosis(**write(tmp_path, table), **SURVIVAL, **QUICK, covariates=["age", "stage"])
    assert result.left_out.to_numpy().tolist() == [["020", "outcome is missing"]]
    assert result.predictions[MODELS].notna().sum().tolist() == [149] * 3
    assert "'age' for 10, 'stage' for 10" in result.headline


def test_scores_are_centered_in_the_folds_that_made_them(tmp_path, undrawn):
    table = simulate_patients(effect=1)
    files = write(tmp_path, table.assign(signal=table["signal"] + 100 * table["fold"]))
    table["fold"].to_csv(tmp_path / "folds.csv")
    assert value(vbiopsy.prognosis(**files, **SURVIVAL, **QUICK).performance, "scores", "c_index") > 0.68


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(event=np.arange(150) < 19), SURVIVAL, "19 events, and a model needs at least 20"),
        (
            lambda t: t.assign(response=np.arange(150) > 9),
            {"binary_outcomes": ["response"]},
            "10 patients in the rarer",
        ),
        (lambda t: t, SURVIVAL | {"categorical": ["age"]}, "clinical coefficients with the scores need"),
        (lambda t: t, SURVIVAL | {"binary_outcomes": ["response"]}, "a model has one outcome"),
        (lambda t: t, SURVIVAL | {"horizon": 1825}, "choose another --horizon"),
        (lambda t: t.assign(noise=t["time"] / 12), SURVIVAL, "noise is a copy of the outcome's time"),
        (lambda t: t.assign(site="north"), SURVIVAL | {"site": "site"}, "fewer than two sites"),
    ],
)
def test_what_cannot_be_modelled_is_refused(tmp_path, change, options, message):
    with pytest.raises(vbiopsy.InputError, match=message):
        vbiopsy.prognosis(**write(tmp_path, change(simulate_patients())), **options)
    assert not (tmp_path / "out/performance.csv").exists()
