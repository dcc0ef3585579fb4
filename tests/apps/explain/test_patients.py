import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import vbiopsy
from tests.support import cli
from tests.support.explain import RADIOMICS, redness, tiny_study
from vbiopsy import InputError, TorchModel
from vbiopsy.apps.explain.methods.attribution import attribute, parts_of
from vbiopsy.apps.explain.methods.drawing import as_saved, draw_changed
from vbiopsy.apps.explain.methods.predictors import model_predictor, pack_predictor
from vbiopsy.apps.explain.study import FinishedStudy
from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.apps.study.analysis.patients import build_patients
from vbiopsy.encoder.model import load_model
from vbiopsy.encoder.network import Network
from vbiopsy.encoder.settings import ValidationSettings
from vbiopsy.histology.tiles import read_tile
from vbiopsy.packs.mosaic import Mosaic

PAIRED, MRI_ONLY = "P0003", "P0025"


@pytest.fixture(scope="module")
def results(pack, tmp_path_factory):
    return tiny_study(tmp_path_factory.mktemp("study"), pack, sites=["a", "b"], combat=True)


@pytest.fixture(scope="module")
def kinked(results):
    """A patient whose encoder has a hidden layer that matters, and never reads the first radiomic feature."""
    patient, rng = FinishedStudy(results).patient(PAIRED), np.random.default_rng(0)
    weights = [rng.normal(0, 0.3, shape) for shape in [(16, 64), (16, 8), (8,), (8, 64), (64,)]]
    weights[0][0], weights[1][0] = 0, 0
    encoder = replace(patient.model.encoder, reduction=None, network=Network(*weights))
    return replace(patient, model=replace(patient.model, encoder=encoder))


def test_attributions_sum_to_the_stored_score_less_the_reference(results, tmp_path):
    out = tmp_path / "out"
    ran = cli.vbiopsy(
        "explain",
        "patient",
        results,
        "--patient",
        PAIRED,
        "--patient",
        MRI_ONLY,
        "--patient",
        "nobody",
        "--score",
        "grade",
        "--steps",
        3,
        "--out",
        out,
    )
    assert (ran.status, "nobody" in ran.output) == (1, True)
    summary = pd.read_csv(out / "summary.csv", index_col=0)
    stored, folds = (
        pd.read_csv(results / name, index_col=0).loc[summary.index] for name in ("scores.csv", "folds.csv")
    )
    assert list(summary["fold"]) == list(folds["fold"]) != ["final"] * 2
    np.testing.assert_allclose(summary["value"], stored["grade"], atol=2e-4)
    study = FinishedStudy(results)
    mosaic, pack = load_model(results).mosaic, vbiopsy.load_pack(study.pack_folder())
    typical = [one.features_at(0 * one.scaled[None])[0] for one in map(study.patient, summary.index)]
    expected = pack.score(mosaic.redraw(pack, np.array(typical)))["grade"]
    np.testing.assert_allclose(summary["reference"], expected, atol=2e-4)
    difference = summary["value"] - summary["reference"]
    assert difference.abs().min() > 1e-4
    np.testing.assert_allclose(
        pd.read_csv(out / "attributions.csv").groupby("patient")["attribution"].sum(), difference, atol=1e-6
    )
    totals = pd.read_csv(out / "groups.csv").groupby(["by", "patient"])["attribution"].sum().unstack()
    np.testing.assert_allclose(totals, [difference] * 4, atol=1e-6)
    np.testing.assert_array_equal(
        read_tile(out / f"tiles/{PAIRED}/1-03.png"), read_tile(results / f"tiles/{PAIRED}.png")
    )


def test_attributions_agree_with_numerical_integration_and_ignore_an_unread_feature(pack, kinked):
    found = attribute(kinked, model_predictor(pack, TorchModel(redness, "tiles", ["no", "yes"])))
    attributions = found.features.set_index("feature")["attribution"][RADIOMICS]
    assert attributions.sum() == pytest.approx(found.score - found.reference, abs=1e-6)
    assert attributions.iloc[0] == 0

    def scores(scaled):
        vectors = torch.tensor(kinked.features_at(scaled.reshape(-1, 16)))
        return redness(draw_changed(pack.generator, torch.tensor(kinked.features), vectors).clamp(-1, 1)).sigmoid()

    points, nudges = (np.arange(24)[:, None, None] + 0.5) / 24 * kinked.scaled, np.diag(kinked.scaled) / 48
    expected = (scores(points + nudges) - scores(points - nudges)).reshape(24, 16).sum(0).numpy()
    np.testing.assert_allclose(attributions, expected, atol=0.1 * np.abs(expected).max())


def test_a_changed_feature_gives_what_the_model_predicts_for_the_changed_table(results):
    patient, feature = FinishedStudy(results).patient(PAIRED), RADIOMICS[5]
    np.testing.assert_array_equal(
        patient.features_with({feature: patient.value(feature)}, follow=True), patient.features
    )
    high = patient.model.usual_values(feature, 2)[1]
    table = pd.read_csv(results / "radiomics.csv", index_col=0).loc[[PAIRED]].assign(**{feature: high})
    patients = build_patients(
        StudyInputs(table, cohort=pd.DataFrame({"site": "b"}, table.index)),
        ValidationSettings(),
        RADIOMICS,
        pd.DataFrame(),
    )
    expected = patient.model.encoder.predict(patients)[0]
    assert np.abs(expected - patient.features).max() > 1e-3
    np.testing.assert_allclose(patient.features_with({feature: high}), expected, atol=1e-5)


def test_a_copy_of_a_feature_follows_it_all_the_way(kinked):
    cohort = kinked.model.cohort.copy()
    cohort[:, 2] = cohort[:, 1]
    preprocessing = kinked.model.encoder.preprocessing.of_columns([0, 1, 1, *range(3, 16)])
    model = replace(kinked.model, cohort=cohort, encoder=replace(kinked.model.encoder, preprocessing=preprocessing))
    assert model.slopes(1)[2] == pytest.approx(1)
    assert replace(model, cohort=cohort[:2]).by_influence[-1] == RADIOMICS[0]


def test_the_tile_is_drawn_over_a_features_usual_range(results, tmp_path):
    feature, model = RADIOMICS[4], TorchModel(redness, "tiles", name="red")
    result = vbiopsy.explain_radiomic(
        results, patient=MRI_ONLY, feature=feature.upper(), model=model, steps=3, out=tmp_path / "out"
    )
    training = pd.read_csv(results / "radiomics.csv")[feature][:24]
    np.testing.assert_allclose(result.steps["position"][:3], training.quantile([0.05, 0.5, 0.95]), rtol=1e-4)
    assert list(result.summary["varied"]) == ["with the features that follow it", "alone"]
    assert result.summary.eval("low != high").all()


def test_by_default_the_most_influential_features_are_varied(results, tmp_path):
    ran = cli.vbiopsy(
        "explain", "radiomic", results, "--patient", PAIRED, "--examples", 1, "--steps", 3, "--out", tmp_path
    )
    assert FinishedStudy(results).patient(PAIRED).model.by_influence[0] in ran.output


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("pe_rim_wavelet-LLH_glcm_Contrast", ("pe", "rim", "glcm", "wavelet")),
        ("tumor_original_shape_Sphericity", ("none (shape)", "tumor", "shape", "original")),
        ("log-sigma-2-0-mm-3D_firstorder_Mean", ("other", "other", "firstorder", "log")),
        ("Volume_cu_mm_Tumor", ("other",) * 4),
    ],
)
def test_a_features_name_gives_its_groups(name, parts):
    assert parts_of(name) == parts


@pytest.mark.parametrize(
    ("missing", "message"),
    [("fold_encoders", "repeat the study's command"), ("model", "--model"), ("radiomics.csv", "--radiomics")],
)
def test_a_study_that_lacks_a_part_names_the_remedy(results, tmp_path, missing, message):
    shutil.copytree(results, tmp_path / "copy", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(InputError, match=message):
        vbiopsy.explain_patient(tmp_path / "copy", patient=PAIRED, out=tmp_path / "out")


def test_radiomics_that_did_not_give_the_prediction_are_refused(results, tmp_path):
    (pd.read_csv(results / "radiomics.csv", index_col=0) * 1.2).to_csv(tmp_path / "other.csv")
    with pytest.raises(InputError, match="do not give the stored features"):
        FinishedStudy(results, radiomics=tmp_path / "other.csv").patient(PAIRED)


def test_a_mosaics_gradient_is_that_of_the_score_of_its_mean(pack):
    mosaic, predictor = Mosaic.of(pack, 9), pack_predictor(pack, "stroma")
    vector = torch.linspace(-1, 1, 64)[None].requires_grad_()
    layouts, offsets = torch.from_numpy(mosaic.layouts), torch.from_numpy(mosaic.offsets)
    tiles = as_saved(draw_changed(pack.generator, layouts, vector + offsets))
    (expected,) = torch.autograd.grad(predictor.function(pack.extractor(tiles).mean(0, keepdim=True)).sum(), vector)
    _, found = predictor.mosaic_gradients(mosaic, vector.detach().numpy())
    assert np.linalg.norm(found - expected.numpy()) < 0.05 * expected.norm()
