import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression

from tests.support.classifiers import TINY_BACKBONE, as_labels, colored_tiles, fit_classifier, tiny_weights
from vbiopsy.classifiers.backbones import build_backbone, learning_parameters
from vbiopsy.classifiers.balance import assign_folds, tile_weights
from vbiopsy.classifiers.files import load_classifier, save_classifier
from vbiopsy.classifiers.fit import Trainer, out_of_fold
from vbiopsy.classifiers.head import USUAL_PENALTY, fit_head
from vbiopsy.classifiers.model import probabilities
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.core.errors import InputError
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.learn import tile_sets
from vbiopsy.learn.pixels import as_images
from vbiopsy.learn.tile_sets import TileSet, join_tiles

NAMES = ["pink", "purple", "brown"] * 6
TILES = colored_tiles(NAMES)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return tiny_weights(tmp_path_factory.mktemp("weights"))


def fit(weights, labels=NAMES, tiles=TILES, seed=0, start=None, **settings):
    chosen = ClassifierSettings(**{"batch": 6, "epochs": 1, "half_precision": False, "augment": False} | settings)
    return fit_classifier(TINY_BACKBONE, tiles, labels, chosen, seed, "cpu", start, weights=weights)


@pytest.fixture(scope="module")
def fitted(weights):
    return fit(weights)


def test_new_tiles_of_any_size_get_their_class(fitted):
    predicted = fitted.predict(colored_tiles(NAMES[:3], tile_px=36, seed=1))
    assert [fitted.classes[best] for best in predicted.argmax(1)] == NAMES[:3]
    assert predicted.sum(1) == pytest.approx(1)


def test_the_module_is_differentiable_and_agrees_with_predict(fitted):
    images = (torch.tensor(TILES[:2]).permute(0, 3, 1, 2) / 127.5 - 1).requires_grad_()
    logits = fitted(images)
    logits[:, 0].sum().backward()
    assert images.grad.any()
    assert logits.softmax(1).detach().numpy() == pytest.approx(fitted.predict(TILES[:2]), abs=1e-4)


@pytest.mark.parametrize("layers", ["head", "all"])
def test_several_targets_with_gaps_and_a_number_are_learned_together(weights, layers):
    names = pd.Series(NAMES)
    table = pd.DataFrame({"is_pink": (names == "pink") * 1.0, "color": names, "red": TILES[..., 0].mean((1, 2))})
    table.iloc[:4, 0] = table.iloc[4:8, 1] = table.iloc[8:11, 2] = np.nan
    fresh = colored_tiles(NAMES[:3], seed=2)
    scores = fit(weights, table, layers=layers, learning_rate=1e-5).score(fresh)
    assert list(scores) == ["is_pink", "color_brown", "color_pink", "color_purple", "red"]
    assert (scores.is_pink > 0.5).tolist() == [True, False, False]
    assert scores.color_purple.argmax() == 1
    assert scores.red.to_numpy() == pytest.approx(fresh[..., 0].mean((1, 2)), abs=15)


def test_the_head_is_scikit_learns_logistic_regression():
    features = np.random.default_rng(0).normal(3, 2, (40, 5))
    truth = (features[:, 0] + features[:, 1] > 6).astype(int)
    labels = as_labels(truth)
    head = fit_head(features[None], labels, np.arange(40) % 2, False, 0)
    scaled = (features - features.mean(0)) / np.sqrt(features.var(0).sum())
    expected = LogisticRegression(C=1 / USUAL_PENALTY / 40, tol=1e-8).fit(scaled, truth).predict_proba(scaled)
    assert probabilities(labels.targets, features @ head[:, :-1].T + head[:, -1]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "changed"),
    [
        ({"layers": "head"}, set()),
        ({"layers": "last"}, {"layer4"}),
        ({"layers": "last", "last_stages": 2}, {"layer3", "layer4"}),
        ({"layers": "all"}, {"conv1", "bn1", "layer1", "layer2", "layer3", "layer4"}),
    ],
)
def test_only_the_chosen_layers_learn(weights, settings, changed):
    before, after = load_file(weights), fit(weights, **settings).network.state_dict()
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == changed


def test_a_transformers_last_stage_is_its_last_block():
    network = build_backbone("timm:test_vit", 32)
    learning = set(learning_parameters(network, ClassifierSettings(layers="last")))
    assert learning == {*network.blocks[-1].parameters(), *network.norm.parameters()}


def test_tuning_learns_what_the_start_had_wrong_and_leaves_the_start_alone(weights, fitted):
    before, swapped = fitted.predict(TILES), NAMES[1:] + NAMES[:1]
    tuned = fit(None, swapped, start=fitted, layers="all", epochs=12, learning_rate=3e-3)
    assert [tuned.classes[best] for best in tuned.predict(TILES[:3]).argmax(1)] == swapped[:3]
    assert np.array_equal(fitted.predict(TILES), before)


def test_another_task_gets_a_new_head_on_the_starts_backbone(weights):
    first = fit(weights, layers="all")
    second = fit(None, ["yes" if name == "pink" else "no" for name in NAMES], start=first)
    assert second.classes == ("no", "yes")
    assert all(map(torch.equal, first.network.parameters(), second.network.parameters()))


def test_a_torch_checkpoint_with_its_own_head_is_a_start(weights, fitted, tmp_path):
    tensors = {f"module.{name}": each for name, each in (load_file(weights) | {"fc.bias": torch.ones(9)}).items()}
    torch.save({"state_dict": tensors}, tmp_path / "mine.pt")
    assert fit(tmp_path / "mine.pt").predict(TILES) == pytest.approx(fitted.predict(TILES))


def test_the_seed_decides_and_no_global_state_is_touched(weights):
    state = torch.get_rng_state()
    first, again, other = (fit(weights, seed=seed, layers="last", augment=True).predict(TILES) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("layers", ["head", "last"])
def test_a_folds_scores_do_not_depend_on_its_own_labels(weights, layers):
    folds, wrong = np.arange(18) // 9, NAMES[1:10] + NAMES[9:]
    settings = ClassifierSettings(layers=layers, epochs=1, batch=4, augment=False)
    right, misled = (
        out_of_fold(
            Trainer(TINY_BACKBONE, TILES, as_labels(names), settings, "cpu", groups=range(18), weights=weights),
            folds,
            0,
        )
        for names in (NAMES, wrong)
    )
    assert right[:9].equals(misled[:9])
    assert not right[9:].equals(misled[9:])


def test_stain_is_normalized_wherever_the_classifier_is_applied(weights, tmp_path):
    save_classifier(tmp_path / "saved", fit(weights, stain="reinhard"))
    loaded = load_classifier(tmp_path / "saved", "cpu")
    expected = loaded(as_images(normalize_stain(TILES[0], "reinhard")[None], loaded.device)).softmax(1).numpy()
    assert loaded.predict(TILES[:1]) == pytest.approx(expected, abs=1e-5)


def test_a_saved_classifier_predicts_the_same_and_overwrites_nothing_else(fitted, tmp_path):
    save_classifier(tmp_path / "classifier", fitted)
    assert np.array_equal(load_classifier(tmp_path, "cpu").predict(TILES), fitted.predict(TILES))
    with pytest.raises(InputError, match="something other than a classifier"):
        save_classifier(tmp_path, fitted)
    spec = tmp_path / "classifier/classifier.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"feature_dim": 7}))
    with pytest.raises(InputError, match="does not fit the network"):
        load_classifier(tmp_path)


def test_bad_arguments_are_named(weights, fitted, tmp_path):
    with pytest.raises(InputError, match="18 tiles have 6 labels"):
        fit(weights, NAMES[:6])
    with pytest.raises(InputError, match="uint8"):
        fitted.predict(TILES / 255)
    with pytest.raises(InputError, match="does not exist"):
        fit(tmp_path / "none.safetensors")
    with pytest.raises(InputError, match="diverged"):
        fit(weights, layers="all", learning_rate=1e12)


def test_classes_weigh_alike_and_so_do_patients_within_one():
    labels = as_labels(["a"] * 5 + ["b", None])
    assert tile_weights(labels, np.array(list("ppppqrs")))[:, 0] == pytest.approx([1 / 16] * 4 + [1 / 4, 1 / 2, 0])
    assert tile_weights(labels, np.array(list("ppppqrs")), balance=False)[:, 0] == pytest.approx([1 / 6] * 6 + [0])


@pytest.mark.parametrize("seed", range(4))
def test_folds_keep_patients_whole_and_spread_rare_classes(seed):
    patients = np.arange(40).repeat(np.random.default_rng(seed).integers(1, 9, 40))
    table = pd.DataFrame({"rare": patients < 5, "other": np.where(patients % 2, patients > 20, None)})
    folds = pd.Series(assign_folds(as_labels(table), patients, 5, seed)).groupby(patients)
    assert (folds.nunique() == 1).all()
    assert sorted(folds.first()[:5]) == [0, 1, 2, 3, 4]
    assert folds.first().value_counts().between(7, 9).all()


def test_tiles_are_read_when_needed_and_kept_within_a_budget(monkeypatch):
    reads = []
    monkeypatch.setattr(tile_sets, "CACHE_BYTES", 2 * TILES[0].nbytes)
    tiles = join_tiles(TileSet(lambda row: reads.append(row) or TILES[row], 18).cached().rows([5, 3, 1]), TILES[:1])
    assert not reads
    for _ in range(2):
        assert np.array_equal(list(tiles), TILES[[5, 3, 1, 0]])
    assert reads == [5, 3, 1, 1]
