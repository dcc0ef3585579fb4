"""The tables, figures and methods for a paper, against pandas, statsmodels and scikit-survival."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sksurv.nonparametric import kaplan_meier_estimator

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.figures import page_table, page_text
from tests.support.outcomes import simulate_patients
from tests.support.pages import svg_texts
from vbiopsy.core.errors import InputError
from vbiopsy.report.manuscript.references import cited
from vbiopsy.stats.outcomes.kaplan_meier import median_follow_up

TABLE = simulate_patients().assign(er=np.arange(150) % 3 // 2, days=lambda table: table["time"] * 30)
TABLE.loc[TABLE.index[:4], "time"] = np.nan
TABLE.loc[TABLE.index[2:7], "age"] = np.nan
SCORES = TABLE[["signal", "noise"]].iloc[:-10]
CLINICAL = TABLE.drop(columns=["signal", "noise", "fold"])
COMPLETE = TABLE.iloc[7:-10]
WORDED = (
    "--covariate", "age", "--covariate", "stage", "--covariate", "er", "--name", "AGE=Age (years)", "--per", "age=10",
    "--level", "stage=III:Late", "--level", "er=1:Positive", "--level", "er=0:Negative", "--name", "signal=My <score>",
    "--show", "signal", "--curve", "signal", "--time-unit", "months", "--time-in", "years",
)  # fmt: skip


def run(name, folder, *options):
    SCORES.to_csv(folder / "scores.csv")
    CLINICAL.to_csv(folder / "clinical.csv")
    tables = folder / "scores.csv", "--clinical", folder / "clinical.csv", "--out", folder / "out"
    return command(name, *tables, "--time", "time", "--event", "event", *options)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    ran = run("survival", folder, *WORDED)
    assert ran.status == 0, ran.output
    return folder / "out"


def cox_ratios(rows, design):
    return np.exp(
        sm.PHReg(rows["time"], np.column_stack(design).astype(float), rows["event"], ties="efron").fit().params
    )


def test_the_clinical_model_has_the_users_names_steps_and_references(out):
    found = pd.read_csv(out / "clinical_model.csv")
    assert list(found["term"]) == [
        "Age (years), per 10",
        "stage: I against Late",
        "stage: II against Late",
        "er: Negative against Positive",
    ]
    design = COMPLETE["age"] / 10, COMPLETE["stage"] == "I", COMPLETE["stage"] == "II", COMPLETE["er"] == 0
    np.testing.assert_allclose(found["ratio"], cox_ratios(COMPLETE, design), rtol=1e-5)


def test_names_and_labels_change_no_scores_ratio(out):
    plain = vbiopsy.survival(SCORES, clinical=CLINICAL, time="time", event="event", covariates=["age", "stage", "er"])
    worded = pd.read_csv(out / "survival.csv")
    assert list(worded["score"]) == ["signal", "noise"]
    np.testing.assert_allclose(worded[["hazard_ratio", "q"]], plain.survival[["hazard_ratio", "q"]], rtol=1e-6)


def test_the_characteristics_are_those_of_the_patients_analyzed(out):
    found = pd.read_csv(out / "characteristics.csv", index_col=[0, 1])
    groups = {"All": COMPLETE, "Event": COMPLETE.query("event == 1"), "No event": COMPLETE.query("event == 0")}
    assert list(found) == list(groups)
    for name, rows in groups.items():
        assert found.loc[("Patients", "n"), name] == str(len(rows))
        quartiles = re.findall(r"[\d.]+", found.loc[("Age (years)", "median (quartiles)"), name])
        np.testing.assert_allclose(np.array(quartiles, float), np.percentile(rows["age"], [50, 25, 75]), atol=0.051)
        assert found.loc[("er", "Positive"), name] == f"{rows['er'].sum()} ({rows['er'].mean():.1%})"
    assert list(found.loc["stage"].index) == ["Late", "I", "II"]


def test_the_flow_counts_a_patient_with_two_reasons_once(out):
    flow = pd.read_csv(out / "figures/flow.csv").fillna("")
    assert list(zip(flow["left_out_because"], flow["patients"], strict=True)) == [
        ("", 150),
        ("has no scores", 10),
        ("", 140),
        ("time is missing", 4),
        ("'Age (years)' is missing", 3),
        ("", len(COMPLETE)),
    ]
    assert "• time is missing: 4" in svg_texts(out / "figures/flow.svg")


def test_the_median_follow_up_is_the_reverse_kaplan_meiers_in_the_unit_asked_for(out):
    (found,) = pd.read_csv(out / "follow_up.csv").itertuples()
    times, followed, (low, high) = kaplan_meier_estimator(COMPLETE["event"] == 0, COMPLETE["time"], conf_type="log-log")
    expected = [times[curve <= 0.5][0] / 12 for curve in (followed, low, high)]
    assert (found.unit, [found.median, found.ci_low, found.ci_high]) == ("years", pytest.approx(expected))
    assert f"median follow-up was {found.median:.1f} years" in page_text(out)


@pytest.mark.parametrize("patients", [12, 14, 18, 20, 44, 60])
def test_a_curve_that_reaches_exactly_one_half_has_its_median_there(patients):
    assert median_follow_up(np.arange(patients) + 1.0, np.zeros(patients, bool)).value == patients / 2


def test_a_figure_shows_the_chosen_scores_by_name_and_its_table_keeps_the_true_one(out):
    texts = svg_texts(out / "figures/hazard_ratios.svg")
    assert ("My <score>" in texts, "noise" in texts) == (True, False)
    (row,) = pd.read_csv(out / "figures/hazard_ratios.csv").itertuples()
    assert (row.score, row.ratio) == ("signal", pd.read_csv(out / "survival.csv")["hazard_ratio"][0])
    assert "1 of 2 scores were chosen by name" in page_text(out)


def test_the_methods_cite_what_ran_and_the_checklist_leaves_the_rest_to_the_authors(out):
    text = page_text(out)
    assert re.search(r"Cox model \[\d\] \(Efron ties \[\d\]\)", text)
    assert ("Schemper M" in text, "DeLong" in text) == (True, False)
    answers = pd.read_csv(out / "clear_checklist.csv", index_col="item")["answer"]
    assert list(answers.index) == list(range(1, 59))
    assert "Age (years), stage and er" in answers[17]
    assert f"{len(COMPLETE)} patients" in answers[9]
    assert answers[[1, 8, 16, 19, 52]].isna().all()


def test_references_are_numbered_once_in_the_order_of_the_text():
    paragraphs, references = cited(["Uno's C and Cox models.", "A Cox model, by Harrell's C."])
    assert paragraphs == ["Uno's C [1] and Cox models [2].", "A Cox model, by Harrell's C [3]."]
    assert [work.split()[0] for work in references] == ["Uno", "Cox", "Harrell"]


def test_conditions_choose_the_patients_and_the_others_are_counted():
    where = ["stage=i", "STAGE = II", "age>=50"]
    result = vbiopsy.survival(SCORES, clinical=CLINICAL, time="time", event="event", where=where, curves=["signal"])
    kept = COMPLETE.query("stage != 'III' and age >= 50")
    expected = cox_ratios(kept, [kept["signal"] / kept["signal"].std()])[0]
    assert (result.survival["n"][0], result.survival["hazard_ratio"][0]) == (len(kept), pytest.approx(expected))
    assert (result.left_out["reason"] == "does not meet stage = i or II").sum() == (
        SCORES.join(CLINICAL)["stage"] == "III"
    ).sum()
    assert result.left_out["patient"].nunique() == len(TABLE) - len(kept)


def test_prognosis_gives_the_clinical_model_that_it_saves_with_intervals(tmp_path):
    ran = run("prognosis", tmp_path, "--covariate", "age", "--per", "age=10", "--repeats", "1", "--describe", "signal")
    assert ran.status == 0, ran.output
    (found,) = pd.read_csv(tmp_path / "out/clinical_model.csv").itertuples()
    saved = pd.read_csv(tmp_path / "out/coefficients.csv").query("model == 'clinical' and kind == 'clinical'")
    assert found.ratio == pytest.approx(saved["ratio"].item() ** 10, rel=0.01)
    assert found.ci_low < found.ratio < found.ci_high
    assert list(pd.read_csv(tmp_path / "out/characteristics.csv")["characteristic"]) == ["Patients", "signal"]


def test_labels_do_not_change_how_prognosis_fills_a_gap(tmp_path):
    clinical = CLINICAL.assign(er=CLINICAL["er"].mask(np.arange(150) % 4 == 0))
    outcome = {"clinical": clinical, "time": "time", "event": "event", "covariates": ["er"], "repeats": 1}
    result = vbiopsy.prognosis(SCORES, **outcome, levels={"er": {"0": "No", "1": "Yes"}}, out=tmp_path)
    (found,) = result.tables["clinical_model"].itertuples()
    rows = clinical.iloc[4:-10]
    assert (found.term, found.ratio) == ("er: Yes against No", pytest.approx(cox_ratios(rows, [rows["er"] == 1])[0]))


def test_a_saved_models_ratio_is_in_the_unit_that_its_name_gives(tmp_path):
    outcome = {"time": "time", "event": "event"}
    fitted = vbiopsy.prognosis(SCORES, clinical=CLINICAL, **outcome, covariates=["age"], repeats=1, out=tmp_path / "a")
    scores, clinical = (table.rename(index="new {}".format, columns={"age": "AGE"}) for table in (SCORES, CLINICAL))
    worded = {"names": {"age": "Age (decades)"}, "divide": {"age": 10}, "per": {"age": 2}}
    vbiopsy.prognosis(scores, clinical=clinical, **outcome, **worded, model=tmp_path / "a", out=tmp_path / "b")
    term, ratio = page_table(tmp_path / "b", "Term").iloc[0]
    a_year = fitted.model.models.coefficients().query("model == 'combined' and term == 'age'")["ratio"].item()
    assert (term, float(ratio)) == ("Age (decades), per 2", pytest.approx(a_year**20, abs=0.001))


@pytest.mark.parametrize(("low", "high", "separator"), [("0,5", "1,5", ";"), ("0.50", "1.50", ","), ("01", "02", ",")])
def test_a_number_keeps_its_label_however_it_is_written(low, high, separator, tmp_path):
    clinical = COMPLETE[["event", "er"]].assign(time=COMPLETE["time"].rank(method="dense").astype(int))
    clinical.assign(dose=clinical["er"].map({0: low, 1: high})).to_csv(tmp_path / "clinical.csv", sep=separator)
    options = {"time": "time", "event": "event", "covariates": ["dose"], "levels": {"dose": {high: "High", low: "Low"}}}
    tables = vbiopsy.survival(SCORES, clinical=tmp_path / "clinical.csv", **options, out=tmp_path / "out").tables
    (found,) = tables["clinical_model"].itertuples()
    expected = cox_ratios(clinical, [clinical["er"] == 0])[0]
    assert (found.term, found.ratio) == ("dose: Low against High", pytest.approx(expected, rel=1e-5))
    assert list(tables["characteristics"].query("characteristic == 'dose'")["level"]) == ["High", "Low"]


def test_an_outcomes_labels_head_the_table_of_patients(tmp_path):
    levels = {"er": {"1": "Positive", "0": "Negative"}}
    vbiopsy.survival(SCORES, clinical=CLINICAL, binary_outcomes=["er"], levels=levels, out=tmp_path)
    counts = pd.read_csv(tmp_path / "characteristics.csv").iloc[0, 2:].astype(int)
    positive = CLINICAL["er"].iloc[:-10].sum()
    assert list(counts.items()) == [("All", 140), ("er: Positive", positive), ("er: Negative", 140 - positive)]


def test_the_table_of_patients_knows_the_names_of_tcga(tmp_path):
    names = {"age": "age_at_initial_pathologic_diagnosis", "stage": "ajcc_pathologic_tumor_stage"}
    result = vbiopsy.survival(SCORES, clinical=CLINICAL.rename(columns=names), time="time", event="event", out=tmp_path)
    assert set(names.values()) <= set(result.tables["characteristics"]["characteristic"])


def test_those_who_fail_a_condition_are_not_said_to_have_no_events(tmp_path):
    assert run("survival", tmp_path, "--where", "er=1", "--curve", "signal").status == 0
    events = page_table(tmp_path / "out", "Known events").set_index("Reason")["Known events"]
    assert events["does not meet er = 1"] == "–"
    assert int(events["has no scores"]) == CLINICAL.iloc[-10:].query("er == 1")["event"].sum()


def test_an_edited_figure_is_never_replaced(tmp_path):
    assert run("survival", tmp_path, "--curve", "signal").status == 0
    figure = tmp_path / "out/figures/flow.svg"
    figure.write_text("my edits")
    ran = run("survival", tmp_path)
    assert (ran.status, figure.read_text(), (tmp_path / "out/report.html").exists()) == (2, "my edits", True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": {"agee": "Age"}}, "manuscript.names.*nearest are age"),
        ({"names": {"signal": "noise"}}, "two things would be called noise"),
        ({"names": ["age"]}, "write it as in --name"),
        ({"show": ["age"]}, "manuscript.show"),
        ({"describe": ["weight"]}, "no column 'weight'"),
        ({"levels": {"stage": {"IV": "Late"}}}, "'stage' has no value iv"),
        ({"levels": {"stage": {"I": "Early", "II": "Early"}}}, "two things would be called Early"),
        ({"per": {"stage": 2}}, "'stage' holds categories"),
        ({"divide": {"age": 0}}, "greater than 0"),
        ({"time_in": "years"}, "own unit is not known"),
        ({"where": ["stage"]}, "write it as in"),
        *(({"where": [text]}, "write it as in") for text in ("age=>50", "age=<50", "er<>0", "er~=1", "er!==1")),
        ({"where": ["stage=IV"]}, "has no value IV"),
        ({"where": ["stage>1"]}, "holds categories"),
        ({"where": ["age>old"]}, "old is no number"),
        ({"where": ["age>200"]}, "no patient meets"),
        ({"where": ["time>6"]}, "part of the outcome"),
    ],
)
def test_what_names_nothing_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        vbiopsy.survival(SCORES, clinical=CLINICAL, time="time", event="event", **options)
