"""Scores and clinical tables as other programs write them, and persons with several rows."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tests.support.cli import vbiopsy
from tests.support.outcomes import simulate_patients
from vbiopsy.apps.outcomes.analysis import analyze_outcomes
from vbiopsy.apps.outcomes.network.inputs import join_tables
from vbiopsy.apps.outcomes.options import NetworkOptions
from vbiopsy.apps.outcomes.survival import survival
from vbiopsy.core.errors import InputError
from vbiopsy.packs.manifest import find_pack
from vbiopsy.report.page import Section, Text
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.latest import LATEST_FILE, LatestRun
from vbiopsy.stats.settings import SurvivalSettings

TABLE = simulate_patients().set_axis(pd.Index([str(number) for number in range(1, 151)], name="patient"))
SCORES, CLINICAL = TABLE[["signal"]], TABLE[["time", "event"]]
SAVED_MODEL = Path(__file__).parents[2] / "formats/samples/model-v1"


def reference(*covariates):
    design = np.column_stack([TABLE.signal / TABLE.signal.std(), *covariates])
    fit = sm.PHReg(TABLE.time, design, TABLE.event, ties="efron").fit()
    return pytest.approx([150, np.exp(fit.params[0])])


def found(result):
    return result.survival[["n", "hazard_ratio"]].iloc[0].tolist()


def twice(table):
    return pd.concat([table, table.rename("{}_again".format)])


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr("vbiopsy.apps.outcomes.analysis.outcome_section", lambda *_: Section("Outcome", []))
    monkeypatch.setattr("vbiopsy.report.manuscript.flow.Flow.plot", lambda _: Text("Flow"))


@pytest.fixture
def save(tmp_path):
    def save(scores=SCORES, clinical=CLINICAL):
        for name, table in {"scores.csv": scores, "clinical.csv": clinical}.items():
            (tmp_path / name).write_text(table if isinstance(table, str) else table.to_csv(), encoding="utf-8")
        return tmp_path / "scores.csv", tmp_path / "clinical.csv"

    return save


@pytest.fixture
def analyze(save, tmp_path):
    def analyze(scores=SCORES, clinical=CLINICAL, **options):
        scores, clinical = save(scores, clinical)
        options = {"time": "time", "event": "event"} | options
        return survival(scores, clinical=clinical, out=tmp_path / "out", **options)

    return analyze


@pytest.fixture
def join(save):
    def join(scores=SCORES, clinical=CLINICAL, **options):
        scores, clinical = save(scores, clinical)
        return join_tables(NetworkOptions.of(scores=scores, clinical=clinical, event="event", out="unused", **options))

    return join


@pytest.mark.parametrize("heading", ["", "No."])
def test_row_numbers_are_never_joined_and_the_joined_columns_are_named(analyze, join, heading):
    shuffled = CLINICAL.sample(frac=1, random_state=0).rename_axis("Study number").reset_index()
    numbered = shuffled.set_axis(range(1, 151)).rename_axis(heading)
    for command in (analyze, join):
        with pytest.raises(InputError, match="--id 'Study number'"):
            command(clinical=numbered)
    result = analyze(clinical=numbered, id_column="Study number")
    assert found(result) == reference()
    assert "Joined 'patient' of scores.csv with 'Study number' of clinical.csv" in result.headline


def test_identifiers_that_a_spreadsheet_respelt_are_joined(analyze):
    assert found(analyze(SCORES.rename("{:0>3}".format), CLINICAL.rename("{}.0".format))) == reference()


def test_long_barcodes_join_their_patient_and_normal_tissue_does_not(analyze):
    samples = [SCORES.rename(f"TCGA-AA-{{:0>4}}-{sample}".format) for sample in ("01A", "01B", "11A")]
    samples[2] = -samples[2]
    result = analyze(pd.concat(samples), CLINICAL.rename("TCGA-AA-{:0>4}".format))
    assert found(result) == reference()
    assert "normal tissue" in result.headline


def test_diagnostics_and_outcomes_among_the_scores_are_set_aside_and_named(analyze):
    chance = 1 / (1 + np.exp(TABLE.noise))
    result = analyze(SCORES.assign(diagnostics_Mean=TABLE.noise, OS_months=TABLE.time, recurrence=chance))
    assert result.survival.score.tolist() == ["signal", "recurrence"]
    assert "diagnostics_Mean" in result.headline
    assert "OS_months" in result.headline


def test_slicers_table_is_called_transposed(analyze):
    with pytest.raises(InputError, match="transpose"):
        analyze("Image type,Feature Class,Feature Name,1,2\noriginal,shape,Volume,3,4\noriginal,shape,Area,5,6\n")


def test_cbioportals_clinical_file_is_read(analyze):
    coded = CLINICAL.assign(event=TABLE.event.map({1: "1:DECEASED", 0: "0:LIVING"}))
    above = "#Patient Identifier\tMonths\tStatus\n#Who\tHow long\tWhat\n#STRING\tNUMBER\tSTRING\n#1\t1\t1\n"
    text = above + coded.to_csv(sep="\t", header=["OS_MONTHS", "OS_STATUS"], index_label="PATIENT_ID")
    assert found(analyze(clinical=text, time="OS_MONTHS", event="OS_STATUS")) == reference()


def test_an_spss_export_is_read(analyze):
    text = TABLE[["time", "event", "age"]].astype(float).assign(size=" ").to_csv(sep=";", float_format="%.2f")
    text = "\ufeff" + text.replace(";0.00", ";.00").replace(".", ",")
    assert found(analyze(clinical=text, covariates=["age"])) == reference(TABLE.age)


@pytest.mark.parametrize("repeated", [False, True])
def test_redcaps_sparse_rows_are_merged(analyze, repeated):
    visits = {"baseline": TABLE[["age"]], "last": CLINICAL}
    if repeated:
        visits["early"] = CLINICAL.assign(time=TABLE.time / 2, event=0)
        visits["late"] = CLINICAL[TABLE.event == 1].assign(time=200)
    export = pd.concat(visits, names=["redcap_event_name", "record_id"]).swaplevel().sort_index()
    assert found(analyze(clinical=export, covariates=["age"])) == reference(TABLE.age)


@pytest.mark.parametrize(("plus", "minus"), [("+", "-"), ("positive", "–"), ("3+", "-")])
def test_a_minus_sign_is_a_level_of_a_receptor(analyze, join, plus, minus):
    positive = TABLE.site == "north"
    clinical = CLINICAL.assign(ER=np.where(positive, plus, minus))
    assert found(analyze(clinical=clinical, covariates=["ER"])) == reference(positive)
    assert join(clinical=clinical, factors=["ER"]).table.ER.notna().all()


def test_a_covariate_with_one_level_among_those_analyzed_is_refused(analyze):
    with pytest.raises(InputError, match=r"'site' is north for all \d+ patients analyzed"):
        analyze(SCORES[TABLE.site == "north"], TABLE, covariates=["site"])


def test_dates_and_blanks_are_settled_on_the_command_line(save, join, tmp_path):
    last = pd.Timestamp("2015-03-01") + pd.to_timedelta(TABLE.time, "D")
    clinical = pd.DataFrame({"first": "2015-03-01", "last": last, "event": np.where(TABLE.event, "1", "")})
    scores, path = save(clinical=clinical)
    options = "--event", "event", "--start", "first", "--end", "last", "--blank", "event=0"
    ran = vbiopsy("survival", scores, "--clinical", path, "--out", tmp_path / "out", *options)
    assert ran.status == 0, ran.output
    assert pd.read_csv(tmp_path / "out/survival.csv")[["n", "hazard_ratio"]].iloc[0].tolist() == reference()

    with pytest.raises(InputError, match="--blank"):
        join(clinical=clinical)
    clinical.loc["1", "event"] = "unknown"
    joined = join(clinical=clinical, start="first", end=["last"], blank_values={"event": 0})
    assert joined.time.to_dict() == TABLE.time.to_dict()
    assert joined.table.index[joined.table.event.isna()].tolist() == ["1"]


@pytest.mark.parametrize("link", ["clinical", "scores", "folds", "slide"])
def test_two_rows_of_a_person_count_once_with_their_mean(analyze, join, tmp_path, link):
    scores = twice(SCORES).add(np.r_[TABLE.noise, -TABLE.noise], axis=0)
    clinical, person = twice(CLINICAL), [*TABLE.index] * 2
    if link == "folds":
        pd.DataFrame({"fold": 1, "person": person}, scores.index).to_csv(tmp_path / "folds.csv")
    elif link == "slide":
        clinical["histology"] = [f"slides/{name}.svs" for name in person]
    else:
        {"clinical": clinical, "scores": scores}[link]["person"] = person
    result = analyze(scores, clinical)
    assert found(result) == reference()
    assert "300 rows are 150 persons" in result.headline
    assert join(scores, clinical).table.signal.to_dict() == pytest.approx(TABLE.signal.to_dict())


def test_a_persons_row_with_another_outcome_is_left_out_and_named(analyze):
    later = pd.DataFrame({"signal": 99.0, "time": 1, "event": 1, "person": "1"}, pd.Index(["1b"], name="patient"))
    table = pd.concat([later, TABLE.assign(person=TABLE.index)])
    result = analyze(table[["signal"]], table.drop(columns="signal"))
    assert found(result) == reference()
    assert result.left_out.patient.tolist() == ["1b"]


def test_a_run_counts_the_persons_of_its_folds(tmp_path):
    scores = twice(SCORES)
    with ResultsFolder(tmp_path, "run") as folder:
        folder.write_table(
            "folds.csv", pd.DataFrame({"patient": scores.index, "fold": 1, "person": [*TABLE.index] * 2})
        )
        result = analyze_outcomes(scores, twice(CLINICAL).astype(str), None, folder, SurvivalSettings())
    assert found(result) == reference()


@pytest.mark.parametrize("shared", ["values", "slide", "person"])
def test_noise_with_every_person_twice_is_discovered_in_at_most_5_of_100_cohorts(analyze, monkeypatch, shared):
    monkeypatch.setattr("vbiopsy.stats.outcomes.analysis.CURVES_BY_DEFAULT", 0)
    discoveries = 0
    for seed in range(100):
        rng, patients = np.random.default_rng(seed), simulate_patients(80, seed)
        scores = twice(pd.DataFrame(rng.normal(size=(80, 5)), patients.index).add_prefix("score_"))
        clinical = twice(patients[["time", "event"]])
        if shared != "values":
            scores += 0.3 * rng.normal(size=scores.shape)
            clinical[shared] = [f"{name}.svs" if shared == "slide" else name for name in patients.index] * 2
        result = analyze(scores, clinical).survival
        assert (result.n == 80).all()
        discoveries += result.q.min() <= 0.05
    assert discoveries <= 5


def with_model(folder, **changes):
    manifest = shutil.copytree(SAVED_MODEL, folder / "model") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


@pytest.mark.parametrize("leaked", ["Event", "OS_months"])
def test_an_outcome_that_was_an_input_of_the_model_is_refused(analyze, join, tmp_path, leaked):
    with_model(tmp_path, input_names=["volume", leaked])
    for command in (analyze, join):
        with pytest.raises(InputError, match=rf"among its inputs \({leaked}\)"):
            command()


def test_the_warnings_of_the_scores_study_are_passed_on(analyze, join, tmp_path):
    with_model(tmp_path)
    shutil.copytree(find_pack("starter"), tmp_path / "model/pack")
    LatestRun(notices=("All the patients here are simulated.",)).write(tmp_path / LATEST_FILE)
    result = analyze()
    for text in (result.headline, (result.folder / "report.html").read_text(), " ".join(join().notices)):
        assert "are simulated" in text
        assert "demonstration pack" in text


def test_a_clinical_table_of_simulated_patients_says_so(analyze):
    assert "All the patients here are simulated" in analyze(clinical=CLINICAL.assign(simulated="yes")).headline
