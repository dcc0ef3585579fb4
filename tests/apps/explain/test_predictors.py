import numpy as np
import pytest
import torch
from torch import nn

from tests.support.classifiers import TINY_BACKBONE, fit_classifier, tiny_weights
from tests.support.explain import random_vectors, redness, stained_tiles
from vbiopsy import InputError, TorchModel, load_pack
from vbiopsy.apps.explain.methods.drawing import changed_tiles, draw_changed
from vbiopsy.apps.explain.methods.predictors import model_predictor, pack_predictor
from vbiopsy.apps.explain.models import choose_predictor
from vbiopsy.classifiers.settings import ClassifierSettings


def test_an_unchanged_vector_is_drawn_as_the_pack_draws_it(pack):
    vectors = random_vectors(3)
    np.testing.assert_array_equal(changed_tiles(pack, vectors, vectors), pack.reconstruct(vectors))


def test_a_changed_vector_keeps_the_layout_of_its_start():
    pack = load_pack("starter", "cpu")
    start, step = random_vectors(2, pack.space.feature_dim) * pack.generator.feature_scale.numpy()
    start += pack.generator.feature_mean.numpy()
    changed = (start + 0.3 * step)[None]
    before = pack.reconstruct(start[None]).astype(float)
    held, free = (
        np.abs(tile - before).mean() for tile in (changed_tiles(pack, start, changed), pack.reconstruct(changed))
    )
    assert 0 < held < 0.8 * free


@pytest.mark.parametrize("score", ["grade", "tumor", "stroma"])
def test_a_packs_score_and_attention_are_those_of_its_scorers(pack, score):
    vectors, predictor = random_vectors(5), pack_predictor(pack, score.upper())
    outputs = predictor.gradients(vectors, vectors)[0]
    np.testing.assert_allclose(predictor.score(outputs), pack.score(pack.redraw(vectors))[score], atol=2e-3)
    weights = torch.tensor(predictor.attention.outputs_of(vectors)).softmax(0)
    expected = pack.scorers.score_bag(vectors).attention[:, pack.score_names.index(score)]
    np.testing.assert_allclose(weights, expected, atol=1e-5)


def test_gradients_match_finite_differences_through_the_generator(pack):
    start = random_vectors(1)
    (gradient,) = model_predictor(pack, TorchModel(redness, "tiles")).gradients(start, start)[1]
    steps = torch.tensor(start + [[-0.01], [0.01]] * gradient / np.linalg.norm(gradient), dtype=torch.float32)
    low, high = redness(draw_changed(pack.generator, torch.tensor(start), steps).clamp(-1, 1))
    assert float(high - low) / 0.02 == pytest.approx(np.linalg.norm(gradient), rel=0.02)


@pytest.mark.parametrize(
    ("function", "gives"),
    [
        (lambda x: x[:, :2], "logits"),
        (lambda x: x[:, 1] - x[:, 0], "logits"),
        (lambda x: x[:, :2].softmax(1), "probabilities"),
        (lambda x: x[:, :2].softmax(1)[:, 1:], "probabilities"),
    ],
)
def test_every_way_of_giving_two_classes_gives_the_same_probability(pack, function, gives):
    vectors = random_vectors(4)
    predictor = model_predictor(pack, TorchModel(function, "features", ["low", "high"], gives), "LOW")
    np.testing.assert_allclose(
        predictor.score(predictor.outputs_of(vectors)), torch.tensor(vectors)[:, :2].softmax(1)[:, 0], atol=1e-5
    )


def test_a_users_module_is_run_in_evaluation_mode_and_left_as_it_was(pack):
    module, vectors = nn.Sequential(nn.Dropout(0.5), nn.BatchNorm1d(64), nn.Linear(64, 1)), random_vectors(2)
    predictor = model_predictor(pack, TorchModel(module, "features"))
    np.testing.assert_array_equal(predictor.gradients(vectors, vectors)[1], predictor.gradients(vectors, vectors)[1])
    assert module.training
    assert module[1].num_batches_tracked == 0
    assert all(weight.requires_grad and weight.grad is None for weight in module.parameters())


def test_a_classifier_is_explained_behind_its_own_stain_normalization(pack, tmp_path):
    tiles, settings = stained_tiles(12), ClassifierSettings(stain="reinhard", augment=False)
    classifier = fit_classifier(
        TINY_BACKBONE, tiles, list("abc") * 4, settings, device="cpu", weights=tiny_weights(tmp_path), tile_um=400
    )
    predictor = choose_predictor(pack, classifier=classifier, positive="c")
    np.testing.assert_allclose(predictor.score(predictor.outputs(tiles)), classifier.predict(tiles)[:, 2], atol=1e-4)
    assert "400 µm" in predictor.notice


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({}, "name one model"),
        ({"score": "grade", "model": TorchModel(redness, "tiles")}, "not 2"),
        ({"score": "grad"}, "not one of the scores"),
        ({"score": "grade", "positive": "high"}, "leave out --positive"),
        ({"model": nn.Identity()}, "TorchModel"),
        ({"model": TorchModel(redness, "pixels")}, "got 'pixels'"),
        ({"model": TorchModel(nn.Linear(7, 1), "features")}, "cannot take an input of shape"),
        ({"model": TorchModel(lambda x: x[:, :3], "features")}, "name its `classes`"),
        ({"model": TorchModel(lambda x: (x, x), "features")}, "gave tuple"),
        ({"model": TorchModel(lambda x: x[:, :3], "features", ["a", "b", "c"])}, "choose one with --positive"),
        ({"model": TorchModel(lambda x: x[:, :2].softmax(1), "features", ["a", "b"])}, "not logits"),
        ({"model": TorchModel(lambda x: x[:, 0].detach(), "features")}, "no gradient"),
        ({"model": TorchModel(lambda x: x[:, 0] / 0, "features")}, "not a finite number"),
    ],
)
def test_a_model_that_cannot_be_explained_is_refused(pack, choice, message):
    vectors = random_vectors(2)
    with pytest.raises(InputError, match=message):
        choose_predictor(pack, **choice).gradients(vectors, vectors)
