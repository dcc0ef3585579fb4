import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tests.support.cli import vbiopsy
from tests.support.outcomes import DUKE_EVENT, DUKE_FOLLOW_UPS, DUKE_TIMES, duke_recurrences, simulate_patients
from vbiopsy.apps.outcomes.analysis import analyze_outcomes, check_outcomes
from vbiopsy.apps.outcomes.survival import survival
from vbiopsy.core.errors import InputError
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.stats.settings import SurvivalSettings


@pytest.fixture
def table():
    return simulate_patients()


@pytest.fixture
def command(tmp_path, table):
    """Save the tables and run the command on them."""

    def run(*options, clinical=table, scores=table[["signal"]], out="out"):
        if not (tmp_path / "scores.csv").exists():
            scores.to_csv(tmp_path / "scores.csv")
        clinical.to_csv(tmp_path / "clinical.csv")
        tables = (tmp_path / "scores.csv", "--clinical", tmp_path / "clinical.csv", "--out", tmp_path / out)
        return vbiopsy("survival", *tables, *(options if "--binary" in options else (*SURVIVAL, *options)))

    return run


SURVIVAL = ("--time", "time", "--event", "event")


def hazard_ratio(score, table, covariates=(), strata=None):
    design = np.column_stack([(score - score.mean()) / score.std(), *covariates])
    return np.exp(sm.PHReg(table.time, design, table.event, strata=strata, ties="efron").fit().params[0])


def test_adjusted_ratios_reach_the_table_and_the_report(command, table, tmp_path):
    words = table.assign(event=table.event.map({1: "Dead", 0: "Alive"}))[::-1]
    ran = command("--covariate", "Age", "--covariate", "stage", "--strata", "site", clinical=words)
    assert ran.status == 0, ran.output
    found = pd.read_csv(tmp_path / "out/survival.csv")
    assert list(found)[:9] == ["score", "n", "events", "hazard_ratio", "ci_low", "ci_high", "p", "q", "c_index"]
    covariates = [table.age, table.stage == "II", table.stage == "III"]
    assert found.hazard_ratio[0] == pytest.approx(hazard_ratio(table.signal, table, covariates, table.site.values))
    page = (tmp_path / "out/report.html").read_text()
    drawn = {file.stem for file in (tmp_path / "out/figures").glob("*.svg")}
    assert (drawn, page.count("<img")) == ({"hazard_ratios", "kaplan_meier_signal", "flow"}, 3)
    assert "stage: III against I" in page
    assert "adjusted for age and stage, stratified by site" in page


def test_config_yaml_repeats_the_analysis(command, table, tmp_path):
    blanks = table.assign(event=table.event.map({1: "2", 0: ""}))
    assert command("--covariate", "age", "--blank", "event=1", "--event-value", "2", clinical=blanks).status == 0
    tables = (tmp_path / "scores.csv", "--clinical", tmp_path / "clinical.csv")
    ran = vbiopsy("survival", *tables, "--out", tmp_path / "again", "--config", tmp_path / "out/config.yaml")
    assert ran.status == 0, ran.output
    for name in ("survival.csv", "config.yaml"):
        assert (tmp_path / "again" / name).read_text() == (tmp_path / "out" / name).read_text()


def test_everyone_left_out_is_counted_with_the_reason(command, table, tmp_path):
    clinical = table.astype(object).rename(index={"000": "other"})
    clinical.loc["001", "time"], clinical.loc["002", "time"], clinical.loc["003", "time"] = "NP", -7, 0
    clinical.loc["004", "event"], clinical.loc["005", "stage"] = "[Not Available]", "NP"
    ran = command("--covariate", "stage", clinical=clinical)
    assert ran.status == 0
    assert "in 145 patients" in ran.output
    assert "Left out: 5 patients" in ran.output
    left_out = pd.read_csv(tmp_path / "out/outcomes_left_out.csv", dtype=str)
    assert dict(zip(left_out.patient, left_out.reason, strict=True)) == {
        "000": "not in the clinical table",
        "other": "has no scores",
        "001": "time is missing",
        "002": "time is negative",
        "004": "outcome is missing",
        "005": "'stage' is missing",
    }


def test_one_two_coding_is_refused_until_the_option_settles_it(command, table, tmp_path):
    coded = table.assign(event=table.event + 1)
    ran = command(clinical=coded)
    assert (ran.status, "--event-value" in ran.output, (tmp_path / "out").exists()) == (2, True, False)
    assert command("--event-value", "2", clinical=coded).status == 0
    assert pd.read_csv(tmp_path / "out/survival.csv").events[0] == table.event.sum()


def test_too_few_events_is_a_finding_without_a_ratio(command, table, tmp_path):
    ran = command(clinical=table.assign(event=(np.arange(len(table)) < 9) * 1))
    assert (ran.status, "too few events: 9 events" in ran.output) == (0, True)
    assert pd.read_csv(tmp_path / "out/survival.csv").loc[:, "hazard_ratio":"c_index"].isna().all(axis=None)


def test_identifiers_that_match_nothing_are_refused_with_the_column_that_would(command, table):
    ran = command(clinical=table.assign(barcode=table.index).rename(index="P{}".format))
    assert (ran.status, "--id 'barcode'" in ran.output) == (2, True)


def test_repeated_rows_count_once_unless_they_disagree(command, table):
    assert "in 150 patients" in command(clinical=pd.concat([table, table[:3].assign(age=1)])).output
    ran = command(clinical=pd.concat([table, table[:1].assign(time=999)]))
    assert (ran.status, "000 in rows 2, 152" in ran.output) == (2, True)


def test_folds_that_lack_a_patient_are_refused(command, table, tmp_path):
    table.fold[1:].to_csv(tmp_path / "folds.csv")
    ran = command()
    assert (ran.status, "no fold for 000" in ran.output) == (2, True)


@pytest.mark.parametrize(
    ("file", "names", "verdicts"),
    [("agreement.csv", "target", "significant"), ("score_status.csv", "score", "passed_crossval")],
)
def test_a_study_folder_gives_its_folds_and_verdicts_and_keeps_its_files(
    command, table, tmp_path, file, names, verdicts
):
    with ResultsFolder(tmp_path, "run") as folder:
        folder.write_table("scores.csv", table[["signal", "noise"]].add(50 * table.fold, axis=0).reset_index())
        folder.write_table("folds.csv", table[["fold"]].reset_index())
        folder.write_table(file, pd.DataFrame({names: ["signal", "noise"], verdicts: [True, False]}))
        for name in ("survival.csv", "config.yaml", "report.html"):
            folder.write_text(name, "from the run")
    assert command(out=".").status == 0
    assert {(tmp_path / name).read_text() for name in ("survival.csv", "config.yaml", "report.html")} == {
        "from the run"
    }

    found = pd.read_csv(tmp_path / "survival/survival.csv")
    within = table.groupby("fold").signal.transform(lambda score: (score - score.mean()) / score.std())
    expected = sm.PHReg(table.time, within.to_frame(), table.event, strata=table.fold.values, ties="efron").fit()
    assert found.hazard_ratio[0] == pytest.approx(np.exp(expected.params[0]))
    assert found.cross_validation.tolist() == ["passed", "failed"]
    page = (tmp_path / "survival/report.html").read_text()
    assert page.count("noise") - page.count("figures/kaplan_meier_noise") == page.count("noise †") > 0
    assert "signal †" not in page


def test_a_binary_outcome_needs_no_time(command, table, tmp_path):
    ran = command(
        "--binary", "response", "--positive", "response=1", clinical=table.assign(response=2 - table.response)
    )
    assert ran.status == 0, ran.output
    expected = sm.Logit(table.response, sm.add_constant(table.signal / table.signal.std())).fit(disp=False)
    found = pd.read_csv(tmp_path / "out/binary_outcomes.csv")
    assert found.odds_ratio[0] == pytest.approx(np.exp(expected.params.signal))
    assert found.auroc[0] == pytest.approx(found.c_index[0])
    assert not (tmp_path / "out/survival.csv").exists()


def test_a_score_name_stays_text_in_plots_and_pages(command, table, tmp_path):
    assert command(scores=table[["signal"]].set_axis(["<b>$\\frac$"], axis=1)).status == 0
    assert "&lt;b&gt;$\\frac$" in (tmp_path / "out/report.html").read_text()


@pytest.fixture
def in_a_run(tmp_path, table):
    def analyze(cohort, **settings):
        with ResultsFolder(tmp_path, "run") as folder:
            return analyze_outcomes(table[["signal"]], cohort, table.fold, folder, SurvivalSettings(**settings))

    return analyze


def test_a_cohort_without_outcomes_adds_nothing_to_a_run(in_a_run, table, tmp_path):
    result = in_a_run(table[["age"]].astype(str).assign(time=None, event=None))
    assert (result.sections, result.methods, list(tmp_path.glob("*.csv"))) == ((), "", [])


def test_a_bad_coding_costs_a_run_only_that_outcome(in_a_run, table):
    cohort = table.assign(event=table.event + 1).astype(str)
    result = in_a_run(cohort, binary_outcomes=["response"])
    assert [section.title for section in result.sections] == ["Outcome: response", "Outcomes not analyzed"]
    assert "survival.event_values" in result.problems[0]
    with pytest.raises(InputError, match="ambiguous"):
        check_outcomes(cohort, SurvivalSettings())


@pytest.mark.parametrize("empty", [["age"], ["site"], ["event"], ["time"], ["response"]])
def test_an_empty_column_never_crashes_a_run(in_a_run, table, empty):
    cohort = table.astype(str).assign(**dict.fromkeys(empty, np.nan)).astype(object)
    result = in_a_run(cohort, covariates=["age"], strata=["site"], binary_outcomes=["response"])
    assert "no patient has all that is needed" in result.headline


def test_hazard_ratios_equal_statsmodels_on_the_duke_recurrences(shared, tmp_path):
    folder = shared / "data/duke-features-clinical"
    outcomes, features = duke_recurrences(folder)
    features = features.iloc[:, ::40]
    features.to_csv(tmp_path / "scores.csv")
    result = survival(
        tmp_path / "scores.csv",
        clinical=folder / "clinical.csv",
        out=tmp_path / "out",
        time=DUKE_TIMES,
        follow_up=DUKE_FOLLOW_UPS,
        event=DUKE_EVENT,
        covariates=["Date of Birth (Days)"],
    )
    expected = []
    for _, score in features.items():
        rows = outcomes[score.notna()]
        expected.append(hazard_ratio(score.dropna(), rows, [rows.birth / 3650]))
    assert result.survival.hazard_ratio.tolist() == pytest.approx(expected, rel=1e-6)
    assert result.survival.events.max() == 87


def test_the_single_death_of_the_paired_tcga_patients_is_refused(shared, tmp_path):
    folder = shared / "data/paired-tcga-brca"
    result = survival(
        folder / "mri_radiomics.csv",
        clinical=folder / "survival_tcga_cdr.csv",
        out=tmp_path,
        time="OS.time",
        event="OS",
    )
    assert "too few events: 1 event," in result.headline
    assert result.survival.hazard_ratio.isna().all()
