import copy

import numpy as np
import pandas as pd
import pytest
import torch

from tests.support.generators import tiny_generator
from tests.support.trainings import COLORS, MeanColor, make_training, run, same_weights
from vbiopsy.core.errors import InputError
from vbiopsy.gan.critic import color_distance
from vbiopsy.gan.crops import TileSource, draw_tiles
from vbiopsy.gan.fidelity import pixel_correlation, self_retrieval, tile_errors, unrelated_l1
from vbiopsy.gan.supply import Pick, TileSupply
from vbiopsy.learn.muon import orthogonalize
from vbiopsy.learn.tile_sets import TileSet

both_recipes = pytest.mark.parametrize("recipe", ["fast", "paper"])


@pytest.mark.parametrize(("recipe", "share"), [("fast", 0.5), ("paper", 0.85)])
def test_training_brings_the_drawn_tiles_features_to_those_asked_for(recipe, share, tmp_path):
    training = make_training(recipe, images=400, pool=64, checkpoint_images=400)
    features, untrained = torch.tensor(COLORS / 127.5 - 1).float(), copy.deepcopy(training.recipe.generator)
    before, after = (
        (MeanColor()(drawer(features)) - features).abs().mean() for drawer in (untrained, run(training, tmp_path))
    )
    assert after < share * before


@both_recipes
def test_an_interrupted_training_in_float16_resumes_exactly(recipe, tmp_path):
    precision = torch.float16
    unbroken = run(whole := make_training(recipe, precision=precision), tmp_path / "unbroken")
    killed = make_training(recipe, precision=precision)
    whole_step = killed.recipe.step

    def step_until_killed(batch, step, *rest):
        if step == 4:
            raise KeyboardInterrupt
        return whole_step(batch, step, *rest)

    killed.recipe.step = step_until_killed
    with pytest.raises(KeyboardInterrupt):
        run(killed, tmp_path / "resumed")
    resumed = make_training(recipe, precision=precision)
    assert same_weights(run(resumed, tmp_path / "resumed"), unbroken)
    assert resumed.recipe.scaler.state_dict() == whole.recipe.scaler.state_dict()
    histories = [pd.read_csv(tmp_path / name / "history.csv") for name in ("resumed", "unbroken")]
    pd.testing.assert_frame_equal(*histories)
    assert histories[0]["images"].tolist() == [12, 24, 36, 40]


@both_recipes
def test_the_seed_alone_decides_the_result(recipe, tmp_path):
    state = torch.get_rng_state()
    first, second = (run(make_training(recipe, seed, images=4), tmp_path / str(seed)) for seed in (0, 1))
    assert not same_weights(first, second)
    assert torch.equal(state, torch.get_rng_state())


def test_a_checkpoint_that_cannot_be_continued_is_refused(tmp_path):
    run(make_training("paper", images=8), tmp_path)
    with pytest.raises(InputError, match="other tiles, extractor, seed or settings"):
        run(make_training("paper"), tmp_path, identity="other")
    with pytest.raises(InputError, match="on 8 tiles, more than the 4"):
        run(make_training("paper", images=4), tmp_path)
    (tmp_path / "checkpoint.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="delete it"):
        run(make_training("paper"), tmp_path)


@both_recipes
@pytest.mark.parametrize("standardize", [False, True])
def test_fine_tuning_moves_any_architecture_and_keeps_its_standardization(recipe, standardize, tmp_path):
    start = tiny_generator(3, 8, standardize=standardize, layout_maps=2 * standardize)
    if standardize:
        start.feature_mean.fill_(0.25)
    tuned = run(make_training(recipe, start=copy.deepcopy(start).requires_grad_(), images=12), tmp_path)
    assert tuned.architecture == start.architecture
    assert not any(map(torch.equal, tuned.convs.parameters(), start.convs.parameters()))
    changed = [name for name, value in tuned.named_buffers() if not torch.equal(value, start.get_buffer(name))]
    assert changed == ["mean_style"]


def test_tiles_are_drawn_by_weight_normalized_and_replaced_when_damaged():
    def read(number):
        if number == 3:
            raise InputError("tile 3 is damaged")
        return np.full((4, 4, 3), number, np.uint8)

    sources = [TileSet(read, 4), TileSource(np.full((2, 2, 3), 4, np.uint8).view, (2, 2), weight=3)]
    supply = TileSupply(sources, 2, normalize=lambda tile: tile + 10)
    picks = supply.pick(900, np.random.default_rng(0))
    tiles = supply.read(picks)
    assert np.bincount(tiles[:, 0, 0, 0] - 10) / 900 == pytest.approx([1 / 6, 1 / 6, 1 / 6, 0, 1 / 2], abs=0.04)
    assert np.array_equal(supply.read(picks[1::30]), tiles[1::30])
    assert supply.unreadable == {0: "tile 3 is damaged"}
    with pytest.raises(InputError, match="50 tiles in a row"):
        TileSupply([TileSet(lambda _: read(3), 1)], 2).read([Pick(0, 0)])


def test_each_pooled_tile_is_trained_on_as_often_as_the_recipe_asks_with_its_own_features(tmp_path):
    training, batches = make_training("fast", images=32, pool=8), []
    training.recipe.reuse, step = 2, training.recipe.step
    training.recipe.step = lambda batch, *rest: batches.append(batch) or step(batch, *rest)
    run(training, tmp_path)
    for batch in batches:
        torch.testing.assert_close(batch.pool[batch.rows], MeanColor()(batch.images))
    assert torch.cat([batch.rows for batch in batches[:4]]).bincount().tolist() == [2] * 8
    assert [torch.equal(batch.pool, batches[0].pool) for batch in batches] == [True] * 4 + [False] * 4


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_an_update_keeps_its_directions_and_has_singular_values_near_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalize(matrix, torch.float32) @ right.T, torch.eye(6), atol=0.35, rtol=0)


def test_color_distance_ignores_where_colors_are():
    tiles = torch.rand(2, 3, 28, 28, generator=torch.Generator().manual_seed(0))
    assert color_distance(tiles, tiles.flip(2)) < 1e-6 < 0.1 < color_distance(tiles, tiles + 0.1)


def test_crops_reach_every_place_and_orientation_and_keep_their_pixels():
    image = np.arange(27, dtype=np.uint8).reshape(3, 3, 3)
    tiles = draw_tiles([TileSource(image.view, (2, 2))], 400, 2, np.random.default_rng(0))
    crops = [image[top : top + 2, left : left + 2] for top in (0, 1) for left in (0, 1)]
    expected = {np.rot90(side, turn).tobytes() for crop in crops for side in (crop, crop[::-1]) for turn in range(4)}
    assert {tile.tobytes() for tile in tiles} == expected


def test_restaining_varies_tissue_and_leaves_glass_light():
    image = np.array([[[255, 255, 255], [120, 60, 160]]], np.uint8).repeat(32, 0).repeat(16, 1)
    tiles = draw_tiles([TileSource(image.view, (32, 32))], 50, 32, np.random.default_rng(0), 1)
    pixels = tiles[:, ::31, ::31].reshape(50, 4, 3)
    assert pixels.max(1).min() > 225
    assert (pixels.min(1).std(0) > 5).all()


def test_fidelity_of_perfect_and_of_constant_reconstructions():
    rng = np.random.default_rng(0)
    real, training, tiles = (
        rng.normal(size=(300, 50)),
        rng.normal(size=(2000, 50)),
        rng.integers(256, size=(300, 8, 8, 3)),
    )
    perfect = tile_errors(real, real, real).mean()
    assert (perfect["feature_l1"], perfect["nearest_tile"], self_retrieval(real, real)) == (0, 0, 1)
    assert abs(pixel_correlation(tiles)) < 0.01
    constant = tile_errors(real, 0 * real, training).mean() / unrelated_l1(real)
    assert (constant["feature_l1"], constant["constant"]) == pytest.approx((0.5**0.5, 0.5**0.5), rel=0.01)
    one_layout = tiles[:1] + tiles[:, :1, :1]
    assert (self_retrieval(real, 0 * real), pixel_correlation(one_layout)) == pytest.approx((1 / 128, 1))
