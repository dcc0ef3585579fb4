from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from tests.support.mappers import random_vectors, tiny_mapper
from tests.support.packs import tiny_pack
from vbiopsy import InputError
from vbiopsy.apps.explain.counterfactuals.groups import Achieved, outcome, patch_group
from vbiopsy.apps.explain.counterfactuals.mapper import load_mapper, save_mapper
from vbiopsy.apps.explain.counterfactuals.settings import Editing
from vbiopsy.apps.explain.methods.predictors import pack_predictor
from vbiopsy.apps.explain.report.counterfactuals import achieved_headline


@pytest.fixture(scope="module")
def fitted(predictor):
    return tiny_mapper(predictor, steps=30, learning_rate=0.01, lpips_weight=0.5)


def edits(mapper, predictor, judge=None, **settings):
    """Of vectors that no mapper has trained on."""
    groups = [
        patch_group(mapper, predictor, v, Editing(steps=2, **settings)) for v in random_vectors(predictor.pack, 12, 1)
    ]
    return pd.DataFrame([outcome(group, predictor, judge) for group in groups]).infer_objects()


def test_training_flips_the_calls_of_new_tiles_both_ways(fitted, predictor):
    untrained = edits(tiny_mapper(predictor, steps=1, learning_rate=1e-9).mapper, predictor, blend=False)
    trained = edits(fitted.mapper, predictor, blend=False)
    assert list(trained["toward"] == "low") == list(trained["score_before"] > 0.5)
    assert set(trained["toward"]) == {"low", "high"}
    assert list(trained["flipped"]) == list((trained["score_before"] > 0.5) != (trained["score_after"] > 0.5))
    assert trained["flipped"].mean() >= 0.9
    gains = [(each["score_after"] - each["score_before"]).abs().mean() for each in (untrained, trained)]
    assert gains[1] > gains[0]


def test_the_offset_depends_on_the_tile_and_on_the_fourth_channel(fitted, pack):
    images, up = pack.generator(torch.from_numpy(random_vectors(pack, 2, 1))), torch.ones(2)
    offsets = fitted.mapper(images, up)
    assert (offsets[0] - offsets[1]).norm() > 0.01 * offsets.norm()
    assert (offsets + fitted.mapper(images, -up)).norm() > 0.001 * offsets.norm()
    torch.testing.assert_close(fitted.mapper(images[:1], up[:1]), offsets[:1])


@pytest.fixture(scope="module", params=range(3))
def seed(request):
    return request.param


def briefly_trained(predictor, seed, **weights):
    return tiny_mapper(
        predictor, seed, steps=10, learning_rate=0.01, **{"lpips_weight": 0, "cycle_weight": 0} | weights
    )


@pytest.fixture(scope="module")
def unrestrained(predictor, seed):
    """Trained on nothing but the model's call."""
    return briefly_trained(predictor, seed)


@pytest.mark.parametrize("term", ["lpips", "cycle"])
def test_a_weight_lowers_its_loss(unrestrained, predictor, seed, term):
    """One seed gives both runs the same start and the same batches, so only the weight can part them."""
    free = unrestrained.history[term]
    weighted = briefly_trained(predictor, seed, **{f"{term}_weight": 100}).history[term]
    assert weighted.iloc[0] == free.iloc[0]
    assert weighted.mean() < free.mean()
    assert weighted.iloc[-1] < free.iloc[-1]


def test_blending_keeps_the_edit_to_where_the_model_looks(unrestrained, predictor):
    """The model sees only the left third, so a blended edit cannot reach the tile's right edge."""
    ratios = {}
    for blend in False, True:
        editing = Editing(steps=2, toward="low", blend=blend)
        groups = [
            patch_group(unrestrained.mapper, predictor, v, editing) for v in random_vectors(predictor.pack, 12, 1)
        ]
        edges_kept = {np.array_equal(*group.tiles[:, :, -1]) for group in groups}
        assert edges_kept == {blend}
        achieved = Achieved.of(pd.DataFrame([outcome(group, predictor, None) for group in groups]).infer_objects(), 0)
        assert achieved.moved.value == 1
        ratios[blend] = achieved.change_ratio
    assert ratios[True].high < ratios[False].low


def test_a_group_starts_at_the_redrawn_tile_and_its_heat_fades(fitted, predictor, pack):
    (vector,) = random_vectors(pack, 1, 1)
    group = patch_group(fitted.mapper, predictor, vector, Editing(toward="low"))
    np.testing.assert_array_equal(group.tiles[0], pack.reconstruct(vector[None])[0])
    np.testing.assert_allclose(group.outputs, predictor.outputs(group.tiles), atol=1e-4)
    assert len(group.tiles) == 5
    assert (np.diff(group.outputs) < 0).all()
    assert group.heat[-1].sum() < group.heat[0].sum()
    assert not group.heat[..., 16:].any()


def test_a_tile_that_began_on_the_wanted_side_is_no_flip(fitted, predictor):
    table = edits(fitted.mapper, predictor, toward="high", blend=False)
    began_low = table["score_before"] <= 0.5
    achieved = Achieved.of(table, 0)
    assert 0 < began_low.sum() < len(table)
    assert list(table["flipped"].notna()) == list(began_low)
    assert achieved.flipped.value == (table["score_after"][began_low] > 0.5).mean()
    assert f"Of the {began_low.sum()} that began on the other side" in achieved_headline("red", achieved)
    assert "none could flip" in achieved_headline("red", Achieved.of(table[~began_low], 0))


def test_a_judge_that_disagrees_is_reported(fitted, predictor):
    contrary = replace(predictor, function=lambda images: -predictor.function(images))
    achieved = Achieved.of(edits(fitted.mapper, predictor, contrary, blend=False), 0)
    assert (achieved.moved.value, achieved.judge_moved.value) == (1, 0)


def test_a_number_is_flipped_across_its_median(pack):
    predictor = pack_predictor(pack, "stroma")
    spec = tiny_mapper(predictor).mapper.spec
    outputs = predictor.outputs(pack.reconstruct(random_vectors(pack, 48)))
    assert np.mean(outputs > spec.threshold) == pytest.approx(0.5, abs=0.05)


def test_a_seed_gives_one_mapper_also_across_an_interruption(predictor, tmp_path, monkeypatch):
    state = torch.random.get_rng_state()
    whole = tiny_mapper(predictor, steps=4).mapper.state_dict()
    assert torch.equal(state, torch.random.get_rng_state())
    monkeypatch.setattr("vbiopsy.apps.explain.counterfactuals.training.CHECKPOINT_STEPS", 2)
    steps = []

    def interrupted(images):
        steps.extend([1] * images.requires_grad)
        if len(steps) == 3 and images.requires_grad:
            raise KeyboardInterrupt
        return predictor.function(images)

    with pytest.raises(KeyboardInterrupt):
        tiny_mapper(replace(predictor, function=interrupted), steps=4, checkpoint=tmp_path)
    resumed = tiny_mapper(replace(predictor, function=interrupted), steps=4, checkpoint=tmp_path)
    assert len(steps) == 5
    torch.testing.assert_close(resumed.mapper.state_dict(), whole, rtol=0, atol=0)


def test_tiles_that_are_all_called_alike_are_refused(predictor):
    with pytest.raises(InputError, match=r"calls 48 red.*both classes"):
        tiny_mapper(replace(predictor, function=lambda images: predictor.function(images) + 100))


def test_a_mapper_opens_only_with_its_own_generator(fitted, pack, tmp_path):
    save_mapper(fitted.mapper, tmp_path)
    same_generator = tiny_pack(tmp_path / "rescored", scorers=False, name="rescored")
    torch.testing.assert_close(load_mapper(tmp_path, same_generator).state_dict(), fitted.mapper.state_dict())
    with pytest.raises(InputError, match="edits the generator of tiny"):
        load_mapper(tmp_path, tiny_pack(tmp_path / "other", seed=1))
    (tmp_path / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(
        InputError, match=r"weights.safetensors cannot be read, and may be cut short .*copy or make it again"
    ):
        load_mapper(tmp_path, pack)
