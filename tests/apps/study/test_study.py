import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.support.packs import tiny_pack
from tests.support.studies import rows_of, studied, study_inputs
from vbiopsy.apps.study.report.cohort import study_flow
from vbiopsy.apps.study.report.sections import background_sections, result_sections
from vbiopsy.apps.study.report.summary import summary_section
from vbiopsy.core.errors import InputError
from vbiopsy.encoder.manifest import find_model_pack
from vbiopsy.encoder.model import load_model, save_model
from vbiopsy.histology.tiles import is_synthetic, read_tile
from vbiopsy.report.manuscript.checklist import prose
from vbiopsy.report.manuscript.wording import PLAIN
from vbiopsy.report.page import render_page
from vbiopsy.runs.status import Status

MRI_ONLY, OUTLIER = ["P0030", "P0031"], "P0032"


def page_of(result):
    account = result.account
    wording = PLAIN.with_failed(result.failed_scores)
    flow = study_flow([Status(name) for name in result.folds.index], account, "all", "predicted")
    sections = [summary_section(account, flow, wording), *result_sections(account, wording)]
    return render_page("", [*sections, *background_sections(account, wording)], [prose(account.methods)])


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


@pytest.fixture(scope="module")
def cohort():
    """30 paired patients, 2 with MRI alone, an outlier, and 12 for an external validation."""
    inputs, rng = study_inputs(45, 30, 64, site=["a", "b"], ki67=np.arange(45)), np.random.default_rng(0)
    inputs.radiomics.loc[OUTLIER] *= 1000
    inputs.cohort.loc["P0040":, "site"] = "elsewhere"
    tiles = {name: mean.to_numpy() + rng.normal(0, 0.1, (5, 64)) for name, mean in inputs.histology.iterrows()}
    return replace(inputs, histology=inputs.histology.drop(index=[*MRI_ONLY, OUTLIER]), tile_samples=tiles)


@pytest.fixture(scope="module")
def fitted(cohort, pack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    inputs = replace(cohort, radiomics=cohort.radiomics[:33], extraction={"mri": {"spacing_mm": 2}})
    return studied(inputs, folder, pack, encoder={"combat": True}, measured=["Proliferation=KI67"]), folder


def test_paired_patients_are_held_out_and_the_rest_get_the_final_model(fitted):
    result, folder = fitted
    assert result.folds.value_counts().to_dict() == {"1": 15, "2": 15, "final": 2}
    assert pd.read_csv(folder / "folds.csv", dtype=str, index_col=0)["fold"].to_dict() == result.folds.to_dict()
    assert list(pd.read_csv(folder / "agreement.csv")) == ["target", "r", "ci_low", "ci_high", "p", "q", "significant"]


def test_the_summarys_errors_can_be_recomputed_from_the_files(fitted, cohort):
    result, folder = fitted
    real, summary = cohort.histology[:30], summary_of(folder)
    predicted, folds = pd.read_csv(folder / "features.csv", index_col=0).loc[real.index], result.folds[real.index]
    constant = np.array([real[folds != fold].mean() for fold in folds])
    assert summary["n_patients"] == 30
    assert summary["l1"]["encoder"] == pytest.approx(np.abs(predicted - real).mean(axis=None))
    assert summary["l1"]["constant"] == pytest.approx(np.abs(constant - real).mean(axis=None))
    assert summary["distances"]["within_patient"] == pytest.approx(0.2 / np.sqrt(np.pi), rel=0.05)


def test_scores_are_those_of_the_written_mosaic(fitted, pack):
    result, _ = fitted
    tiles = result.tiles["P0003"]
    drawn = read_tile(tiles.mosaic).reshape(4, 32, 4, 32, 3).swapaxes(1, 2).reshape(16, 32, 32, 3)
    expected = pack.score(pack.embed(drawn).mean(axis=0, keepdims=True))
    np.testing.assert_allclose(expected, result.scores.loc[["P0003"]], atol=2e-3)
    paths = [tiles.virtual, *tiles.compatible, *tiles.within_tumor]
    assert all(map(is_synthetic, paths))
    assert len({read_tile(path).tobytes() for path in paths}) == 5


def test_intervals_hold_the_score_and_probabilities_stay_probabilities(fitted):
    intervals = pd.read_csv(fitted[1] / "intervals.csv")
    assert len(intervals) == 32 * 4
    assert intervals["value"].between(intervals["low"], intervals["high"]).all()
    assert intervals.query("score == 'grade'")[["low", "high"]].stack().between(0, 1).all()


def test_a_failed_score_is_marked_wherever_it_appears(fitted):
    result, folder = fitted
    assert "proliferation" in result.failed_scores
    page = page_of(result)
    assert page.count(">proliferation †<") == page.count(">proliferation") == 5
    for name in ("intervals.csv", "score_status.csv", "agreement_measured.csv"):
        assert not pd.read_csv(folder / name).query("score == 'proliferation'")["passed_crossval"].any()


def test_measured_values_include_patients_without_a_slide(fitted):
    row = pd.read_csv(fitted[1] / "agreement_measured.csv").iloc[0]
    assert (row["score"], row["measured"], row["n"]) == ("proliferation", "ki67", 32)


def test_the_methods_name_the_settings_that_ran(fitted):
    text = prose(fitted[0].account.methods)
    assert all(phrase in text for phrase in ("2-fold", "30 patients", "ComBat", "pack tiny", "given site"))
    assert "ICC" not in text


def test_a_patient_out_of_range_gets_nothing_unless_the_study_extrapolates(fitted, cohort, pack, tmp_path):
    result, folder = fitted
    assert list(result.out_of_range) == [OUTLIER]
    assert OUTLIER not in {*result.scores.index, *result.tiles}
    assert not list(folder.glob(f"tiles/**/{OUTLIER}*"))
    alone, model = replace(cohort, radiomics=cohort.radiomics.loc[[OUTLIER]]), load_model(folder)
    assert studied(alone, tmp_path, pack, model).scores.empty
    forced = studied(alone, tmp_path, pack, model, extrapolate=True)
    assert list(forced.out_of_range) == list(forced.tiles) == [OUTLIER]
    assert f"an extrapolation: the results of 1 patient ({OUTLIER})" in " ".join(forced.account.notes)
    assert "extrapolation" not in " ".join(result.account.notes)


def test_a_saved_model_repeats_itself_and_validates_on_new_patients_only(fitted, cohort, pack, tmp_path):
    result, folder = fitted
    model = load_model(folder / "model")
    assert model.manifest.extraction == {"mri": {"spacing_mm": 2}}
    applied = studied(replace(cohort, radiomics=cohort.radiomics.iloc[25:, ::-1]), tmp_path, pack, model, True)
    pd.testing.assert_frame_equal(applied.features.loc[MRI_ONLY], result.features.loc[MRI_ONLY], atol=1e-6)
    assert applied.failed_scores == result.failed_scores
    summary = summary_of(tmp_path)
    assert (summary["validation"], summary["n_patients"]) == ("external", 12)
    assert summary["l1"]["encoder"] < summary["l1"]["constant"]
    assert "5 patients (P0025" in page_of(applied)
    assert "ComBat left 5 patients unadjusted (elsewhere)" in page_of(applied)


def test_a_model_refuses_other_radiomics_another_pack_and_changed_weights(fitted, cohort, pack, tmp_path):
    model = load_model(fitted[1])
    with pytest.raises(InputError, match=r"lack \(radiomic_0\)"):
        studied(replace(cohort, radiomics=cohort.radiomics.iloc[:, 1:]), tmp_path / "a", pack, model)
    assert find_model_pack(fitted[1]) == pack.folder
    with pytest.raises(InputError, match=r"fitted with the pack tiny .* not with the pack other"):
        find_model_pack(fitted[1], tiny_pack(tmp_path / "other", seed=1, name="other").folder)
    copy = shutil.copytree(fitted[1] / "model", tmp_path / "model")
    (copy / "weights.safetensors").write_bytes((copy / "weights.safetensors").read_bytes()[:-8])
    with pytest.raises(InputError, match="copy the model again"):
        load_model(copy)


def test_a_model_holds_its_own_copy_of_a_bundled_pack(fitted, pack, tmp_path, monkeypatch):
    monkeypatch.setattr("vbiopsy.packs.manifest.ASSETS", pack.folder.parent)
    save_model(load_model(fitted[1]), tmp_path / "model", pack)
    assert find_model_pack(tmp_path) == tmp_path / "model/pack"


def test_a_pack_without_scorers_still_draws_tiles(cohort, tmp_path):
    pack = tiny_pack(tmp_path / "pack", scorers=False)
    result = studied(rows_of(cohort, slice(20)), tmp_path / "out", pack, extra_tiles=0)
    assert result.scores.shape == (20, 0)
    assert len(list((tmp_path / "out/tiles").rglob("*"))) == 20


def test_the_paper_recipe_is_saved_and_applied_too(cohort, pack, tmp_path):
    inputs = replace(cohort, radiomics=cohort.radiomics[10:31])
    result = studied(inputs, tmp_path / "a", pack, encoder={"recipe": "paper"})
    applied = studied(
        replace(cohort, radiomics=cohort.radiomics[30:]), tmp_path / "b", pack, load_model(tmp_path / "a"), True
    )
    np.testing.assert_allclose(applied.features.loc["P0030"], result.features.loc["P0030"], atol=1e-5)
    assert "768 leaky-ReLU units" in page_of(applied)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": {"min_stability": 0.8}}, "needs radiomics under changed masks"),
        ({"encoder": {"combat": True}}, "needs each patient's site"),
        ({"measured": ["ki67"]}, "there is no score 'ki67'"),
        ({"size_column": "diameter"}, "validation.size_column"),
    ],
)
def test_settings_that_the_tables_cannot_serve_are_refused(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        studied(study_inputs(ki67=[1, 2]), tmp_path, **options)
