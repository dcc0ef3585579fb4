"""A model that travels: its card, its use on other tables, and as an object."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

import vbiopsy
from tests.support import cli
from tests.support.packs import tiny_pack
from tests.support.studies import studied, study_inputs
from vbiopsy import InputError
from vbiopsy.simulate.tables import simulate_tables

SAMPLES = Path(__file__).parents[2] / "formats/samples"
TRAINING = 50


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The first 50 of 90 simulated patients trained its model. The last has values a thousand times too large."""
    tables = simulate_tables(90, 12, 4)
    radiomics = tables.radiomics.assign(flat=1.0)
    radiomics.iloc[-1, :2] *= 1000
    histology = tables.histology.assign(**{"<b>noise|": np.random.default_rng(0).normal(0, 0.05, 90)})
    cohort = pd.DataFrame(
        {"site": ["North"] * 30 + ["South"] * 17 + ["Dr Lee's"] * 3, "Scanner": ["Avanto"] * 45 + [None] * 5},
        radiomics.index[:TRAINING],
    )
    folder = tmp_path_factory.mktemp("study")
    result = vbiopsy.crossval(radiomics, histology[:TRAINING], cohort=cohort, folds=3, out=folder)
    return SimpleNamespace(radiomics=radiomics, histology=histology, result=result, model=vbiopsy.load_model(folder))


def test_the_card_tells_of_the_cohort_and_of_no_patient(study):
    card = study.model.card
    assert card.facts["Cohort"].startswith("50 patients")
    assert "North (30); South (17); those with under 5 patients each (3)" in card.facts["Sites"]
    assert "Avanto (45); not known (5)" in card.facts["Scanners"]
    validation, agreement = study.model.validation, study.result.agreement
    pd.testing.assert_series_equal(validation["r"][agreement.index], agreement["r"], check_names=False)
    assert set(validation.index[~validation["passed"]]) == {"<b>noise|"}
    ranges = card.tables["Range of the training patients"].set_index("feature")
    wanted = study.radiomics[:TRAINING].drop(columns="flat").quantile([0.1, 0.5, 0.9]).T
    np.testing.assert_allclose(ranges, wanted, rtol=0.006)

    stored = b"".join(file.read_bytes() for file in study.model.folder.iterdir())
    assert not any(name.encode() in stored for name in [*study.radiomics.index, "Lee"])
    assert r"| \<b\>noise\| | False |" in (study.model.folder / "README.md").read_text()
    assert all("<b>" not in shown._repr_html_() for shown in (study.model, study.result))
    assert "North (30)" in study.result.report.html


def test_the_card_takes_scanners_from_the_headers_where_the_table_gives_none(tmp_path):
    inputs = study_inputs(20, 6, 2)
    names = inputs.radiomics.index
    stated = pd.DataFrame({"scanner": "Signa"}, names[:6])
    studied(replace(inputs, cohort=stated, scanners=dict.fromkeys(names[:-1], "SIEMENS Avanto, 1.5 T")), tmp_path)
    assert "SIEMENS Avanto, 1.5 T (13); Signa (6); not known (1)" in vbiopsy.load_model(tmp_path).card.facts["Scanners"]


@pytest.mark.parametrize("name", ["model-v1", "model-with-pack-v1"])
def test_a_model_from_before_cards_predicts_and_says_what_it_cannot_tell(name):
    model = vbiopsy.load_model(SAMPLES / name)
    assert all("saved before models had cards" in model.card.facts[fact] for fact in ("Sites", "Scanners"))
    expected = json.loads((SAMPLES / name / "expected.json").read_text())
    names = json.loads((SAMPLES / name / "model.json").read_text())["input_names"]
    radiomics = pd.DataFrame(expected["radiomics"], list("abc"), names, float).assign(site=expected["sites"])
    np.testing.assert_allclose(model.predict(radiomics[:1]), expected["features"][:1], rtol=1e-4, atol=1e-6)
    assert "median" in model._repr_html_()
    if name == "model-v1":  # the other's pack is not among the samples
        assert "cannot tell its sites and scanners" in vbiopsy.crossval(radiomics, model=model).report.html


def test_outside_tables_validate_the_model_without_those_who_trained_it(study, tmp_path):
    renamed = dict(zip(study.radiomics.index[40:TRAINING], "abcdefghij", strict=True))
    radiomics = study.radiomics[40:].rename(index=renamed).drop(columns="flat").assign(extra=np.arange(50.0))
    histology = study.histology[40:].rename(index=renamed).drop(columns="Feature_3")
    radiomics.iloc[:, ::-1].to_csv(tmp_path / "mri.csv")
    histology.to_csv(tmp_path / "slides.csv")
    before = {file: file.read_bytes() for file in study.model.folder.iterdir()}
    ran = cli.vbiopsy(
        "crossval", "--radiomics", tmp_path / "mri.csv", "--histology", tmp_path / "slides.csv",
        "--model", study.result.folder, "--out", tmp_path / "out",
    )  # fmt: skip
    assert ran.status == 1, ran.output
    assert "because they trained the model: 10" in ran.output
    assert "lacks 1 of the model's columns" in ran.output
    assert {file: file.read_bytes() for file in study.model.folder.iterdir()} == before
    assert not (tmp_path / "out/model").exists()

    applied = vbiopsy.load_results(tmp_path / "out")
    assert [status.patient for status in applied.statuses if "trained the model" in status.message] == [*"abcdefghij"]
    new = study.result.study.folds.loc[lambda folds: folds == "final"].index
    pd.testing.assert_frame_equal(applied.features.loc[new], study.result.features.loc[new])
    assert (applied.summary["validation"], applied.summary["n_patients"]) == ("external", len(new))
    wanted = pearsonr(applied.features.loc[new, "Feature_0"], histology.loc[new, "Feature_0"]).statistic
    assert applied.agreement.loc["Feature_0", "r"] == pytest.approx(wanted, abs=1e-5)


def test_the_training_tables_are_no_validation(study):
    again = vbiopsy.crossval(study.radiomics[:TRAINING], study.histology, model=study.result)
    assert again.summary["validation"] == "none"
    assert again.agreement.empty


def test_a_cohort_in_other_units_or_from_another_scanner_is_told_so(study):
    radiomics = study.radiomics[TRAINING:-1].assign(scanner="Signa")
    radiomics["radiomic_3"] /= 1000
    with pytest.warns(UserWarning, match="radiomic_3 is lower than usual"):
        study.model.predict(radiomics, extrapolate=True)
    page = vbiopsy.crossval(radiomics, model=study.model, extrapolate=True).report.html
    assert "differ from the training cohort as a whole. In their median, radiomic_3 is lower than usual" in page
    assert "does not list: Signa. It lists Avanto" in page
    usual = vbiopsy.crossval(study.radiomics[TRAINING:], model=study.model).report.html
    assert "as a whole" not in usual


def test_gaps_are_told_and_a_patient_who_lacks_most_features_gets_no_result():
    """Heavy tails widen the range, as real radiomics do, so that the distances alone let any gap through."""
    tables = simulate_tables(50, 12, 2)
    radiomics = np.exp(3 * (tables.radiomics - tables.radiomics.mean()) / tables.radiomics.std())
    model = vbiopsy.crossval(radiomics[:40], tables.histology[:40], folds=2).model
    new = pd.DataFrame([radiomics[:40].median()] * 3, ["one gap", "sparse", "blank"])
    new.iloc[0, 0] = new.iloc[1, :7] = new.iloc[2] = np.nan

    result = vbiopsy.crossval(new, model=model)
    assert list(result.features.index) == ["one gap"]
    assert "7 of 12 features are missing, which is too many" in result.study.out_of_range["sparse"]
    assert "taken to be as in a typical training patient: radiomic_0" in result.report.html
    with pytest.warns(UserWarning, match="no row|Missing") as told:
        assert list(model.predict(new).index) == ["one gap"]
    blank, sparse, gap = (str(warning.message) for warning in told)
    assert "no row for blank" in blank
    assert "no row (sparse)" in sparse
    assert gap.endswith("radiomic_0.")


@pytest.mark.parametrize(
    "name", ["load_classifier", "load_ensemble", "load_network", "load_normalizer", "load_prognosis", "Searcher"]
)
def test_whatever_opens_a_folder_refuses_another_type(name):
    with pytest.raises(InputError, match="got None; give "):
        getattr(vbiopsy, name)(None)


def test_what_a_saved_model_cannot_do_is_refused(study):
    radiomics, histology, model = study.radiomics, study.histology, study.model
    with pytest.raises(InputError, match="holds a study, which would be lost"):
        vbiopsy.crossval(radiomics, model=model, out=study.result.folder)
    with pytest.raises(InputError, match="no use for --folds"):
        vbiopsy.crossval(radiomics, histology, model=model, folds=3)
    with pytest.raises(InputError, match="none of the columns that the model predicts"):
        vbiopsy.crossval(radiomics, histology.add_prefix("other "), model=model)
    with pytest.raises(InputError, match="give --histology, or apply a saved model"):
        vbiopsy.crossval(radiomics)
    with pytest.raises(InputError, match=r"lack \(radiomic_2\)"):
        model.predict(radiomics.drop(columns="radiomic_2"))
    with pytest.raises(InputError, match=r"radiomics got a numpy\.ndarray; give a DataFrame"):
        model.predict(radiomics.to_numpy())
    with pytest.raises(InputError, match="extrapolate got 'no'; give True or False"):
        model.predict(radiomics, extrapolate="no")
    with pytest.raises(InputError, match="without a pack and cannot draw"):
        model.biopsy(radiomics.iloc[0])
    for load in vbiopsy.load_model, vbiopsy.load_results, vbiopsy.load_pack:
        with pytest.raises(InputError, match=r"got a pandas\.DataFrame; give "):
            load(radiomics)


def test_predict_gives_the_commands_features_and_withholds_whom_it_withholds(study, tmp_path):
    new = study.radiomics[TRAINING:]
    wanted = study.result.features[TRAINING:]
    new.to_csv(tmp_path / "new.csv")
    for given in new, new.reset_index().iloc[:, ::-1], tmp_path / "new.csv":
        with pytest.warns(UserWarning, match="outside the training cohort's range, and have no row .*P0089"):
            pd.testing.assert_frame_equal(study.model.predict(given), wanted, rtol=1e-6, atol=0)
    np.testing.assert_allclose(study.model.predict(new.iloc[0]), wanted[:1], rtol=1e-6)
    assert len(study.model.predict(new, extrapolate=True)) == len(new)

    why = study.model.out_of_range(new)["P0089"]
    assert all(f"radiomic_{number} is higher than usual" in why for number in (0, 1))
    assert why in study.result.study.out_of_range["P0089"]
    with pytest.raises(InputError, match=r"patient P0089: .*pass extrapolate=True"):
        study.model.predict(new[-1:])


def test_a_study_without_out_keeps_its_model_and_its_folds(tmp_path, monkeypatch):
    tables, pack = simulate_tables(32, 12, 64), tiny_pack(tmp_path / "pack", demonstration=True)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    config = vbiopsy.Config(encoder={"mosaic_tiles": 4, "generator_epochs": 0}, validation={"extra_tiles": 0})
    result = vbiopsy.crossval(
        tables.radiomics, tables.histology[:30], pack=pack, folds=2, extrapolate=True, config=config
    )
    biopsy = result.model.biopsy(tables.radiomics.iloc[-1], extrapolate=True)
    np.testing.assert_allclose(biopsy.scores, result.scores.iloc[-1], rtol=1e-5)
    assert all("demonstration pack" in shown._repr_html_() for shown in (biopsy, result, pack))
    assert len(repr(result)) < 2000

    clinical = pd.DataFrame({"time": np.arange(32) + 1, "event": 1}, tables.radiomics.index)
    options = {"clinical": clinical, "time": "time", "event": "event"}
    of_frame = vbiopsy.survival(result.scores[["grade", "stroma"]], **options)
    assert "Folds: folds.csv" in of_frame.report.html
    assert [path for path in (tmp_path / "scratch").rglob("*") if path.is_file()] == []
    saved = result.save(tmp_path / "saved")
    of_file = vbiopsy.survival(saved / "scores.csv", **options).survival.set_index("score")
    ratios = of_frame.survival.set_index("score")["hazard_ratio"]
    pd.testing.assert_series_equal(ratios, of_file["hazard_ratio"][ratios.index])

    applied = vbiopsy.crossval(tables.radiomics[30:], model=result.model, extrapolate=True)
    pd.testing.assert_frame_equal(applied.scores, result.scores[30:])


def test_results_load_as_they_were_returned(study, tmp_path):
    result = study.result
    loaded = vbiopsy.load_results(result.folder)
    assert (loaded.command, loaded.headline, loaded.failures) == ("crossval", result.headline, result.failures)
    pd.testing.assert_frame_equal(loaded.agreement, result.agreement)
    pd.testing.assert_frame_equal(loaded.scores, result.study.scores, rtol=1e-6)
    assert loaded.model.folder == study.model.folder
    with pytest.raises(AttributeError, match=r"no radiomics\.csv; their tables are agreement"):
        _ = loaded.radiomics

    copy = shutil.copytree(result.folder, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert vbiopsy.load_results(copy).failures == result.failures
    with pytest.raises(InputError, match="holds no results of vbiopsy"):
        vbiopsy.load_results(tmp_path)


def test_results_that_were_cut_short_are_refused(study, tmp_path, monkeypatch):
    folder = study.result.save(tmp_path / "out")
    monkeypatch.setattr("vbiopsy.apps.study.analysis.study.write_tables", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        vbiopsy.crossval(study.radiomics, study.histology[:30], folds=2, out=folder)
    with pytest.raises(InputError, match="has not finished"):
        vbiopsy.load_results(folder)


def test_the_results_of_release_0_2_0_load(tmp_path):
    shutil.unpack_archive(SAMPLES / "study-0.2.0.zip", tmp_path)
    loaded = vbiopsy.load_results(tmp_path / "results")
    assert loaded.command == "run"
    assert loaded.headline == loaded.model.card.facts["Validation"]
    pd.testing.assert_frame_equal(loaded.scores, pd.read_csv(tmp_path / "results/scores.csv", index_col=0))
    assert "simulated" in loaded._repr_html_()
    predicted = loaded.model.predict(tmp_path / "expected/radiomics.csv")
    wanted = pd.read_csv(tmp_path / "expected/features.csv", index_col=0)
    pd.testing.assert_frame_equal(predicted, wanted, rtol=1e-4, atol=1e-5)
    model = vbiopsy.load_model(tmp_path / "results", pack=tmp_path / "pack")
    biopsy = model.biopsy(pd.read_csv(tmp_path / "expected/radiomics.csv").iloc[0])
    np.testing.assert_allclose(
        biopsy.scores, pd.read_csv(tmp_path / "expected/scores.csv", index_col=0).iloc[0], atol=2e-3
    )
