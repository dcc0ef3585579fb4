import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.support.trainings import FEATURES, make_training, run, same_weights
from vbiopsy.apps.explain.counterfactuals.blending import Blender
from vbiopsy.apps.explain.methods.drawing import draw_changed
from vbiopsy.core.errors import InputError
from vbiopsy.gan.sketching import recipe
from vbiopsy.gan.sketching.blocks import fold_pixels, unfold_pixels
from vbiopsy.gan.sketching.generator import SketchingGenerator
from vbiopsy.gan.sketching.sketcher import Sketcher, colors_of, sketches_of
from vbiopsy.gan.stored import WEIGHTS_FILE, load_generator, save_generator
from vbiopsy.learn.seeding import seeded

VECTORS = torch.randn(64, 6, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def generator():
    with seeded():
        return SketchingGenerator(6, 32, channels=(8,) * 5, style_dim=8).requires_grad_(False)


def test_folding_keeps_each_cell_of_four_pixels_together():
    maps = torch.arange(2 * 3 * 4 * 6.0).reshape(2, 3, 4, 6)
    assert torch.equal(unfold_pixels(fold_pixels(maps)), maps)
    assert torch.equal(fold_pixels(maps).sort(dim=1).values, functional.pixel_unshuffle(maps, 2).sort(dim=1).values)


def test_a_sketch_is_the_reduced_tile_less_its_mean_color():
    images = torch.rand(2, 3, 32, 32)
    expected = functional.avg_pool2d(images, 4) - images.mean((2, 3), keepdim=True)
    torch.testing.assert_close(colors_of(sketches_of(images)), expected)


def test_six_steps_nearly_reach_a_flow_whose_end_is_known():
    """Noise of spread 1 flows to data of spread 2 by doubling. Euler's method falls a fifth short."""
    sketcher = Sketcher(4, 8, (4, 4, 4), steps=6)

    def exact(summary, maps, times):
        now = times[:, None, None, None]
        return maps * (4 * now - (1 - now)) / (4 * now**2 + (1 - now) ** 2)

    sketcher.velocity = exact
    assert sketcher(torch.zeros(1, 4), torch.ones(1, 3, 8, 8)).mean().item() == pytest.approx(2, rel=0.05)


def test_the_noise_is_standard_normal_and_unrelated_between_vectors(generator):
    noise = generator.noise(VECTORS).flatten(1)
    assert (noise.mean().item(), noise.std().item()) == pytest.approx((0, 1), abs=0.03)
    assert (noise.abs() > 1.96).float().mean().item() == pytest.approx(0.05, abs=0.01)
    assert abs(np.corrcoef(noise)[np.triu_indices(64, 1)].mean()) < 0.02


def test_a_window_is_the_tiles_center_and_a_small_change_moves_it_little(generator):
    tiles = generator(VECTORS[:2])
    assert torch.equal(generator(VECTORS[:2], window_px=20), tiles[..., 6:26, 6:26])
    nearby = draw_changed(generator, VECTORS[:2], VECTORS[:2] + 0.01)
    assert 0 < (nearby - tiles).abs().mean() < 0.05 * (tiles[0] - tiles[1]).abs().mean()


def test_the_gradient_is_that_of_the_tile_with_its_layout_held(generator):
    generator, start = generator.double(), VECTORS[:1].double()
    changed = start.clone().requires_grad_()
    assert torch.autograd.gradcheck(lambda z: draw_changed(generator, start, z).square().mean(), changed, atol=1e-4)


def test_blending_leaves_the_tile_as_it_was_outside_the_mask(generator):
    mask = torch.zeros(1, 1, 32, 32)
    mask[..., :16] = 1
    change = Blender(generator, VECTORS[:1], mask)(generator.styles(VECTORS[1:2])) - generator(VECTORS[:1])
    assert change[..., 16:].abs().max() < 1e-6 < change[..., :16].abs().mean()


def test_weights_are_stored_in_16_bits_only_where_that_loses_nothing(generator, tmp_path):
    save_generator(generator, tmp_path / "whole")
    assert same_weights(load_generator(tmp_path / "whole"), generator)
    save_generator(generator.half().float(), tmp_path / "rounded")
    torch.testing.assert_close(load_generator(tmp_path / "rounded")(VECTORS[:2]), generator(VECTORS[:2]))
    whole, rounded = ((tmp_path / name / WEIGHTS_FILE).stat().st_size for name in ("whole", "rounded"))
    assert rounded < 0.65 * whole


def test_sizes_that_cannot_be_sketched_are_refused():
    with pytest.raises(InputError, match="multiple of 32 px"):
        SketchingGenerator(6, 16)


def test_training_passes_through_all_stages_and_learns_the_colors(tmp_path, monkeypatch):
    monkeypatch.setattr("vbiopsy.gan.sketching.recipe.SKETCHING_ENDS", 0.1)
    monkeypatch.setattr("vbiopsy.gan.sketching.recipe.PAINTING_ENDS", 0.8)
    monkeypatch.setattr("vbiopsy.gan.sketching.recipe.WARM_UP_STEPS", 3)
    training = make_training("sketch", images=320, batch=8, pool=48, checkpoint_images=32, learning_rate=3)
    trained = run(training, tmp_path)
    assert {"sketch", "painting", "feature_l1"} <= {name for row in training.logbook.rows for name in row}
    error = (trained(FEATURES).mean((2, 3)) - FEATURES).abs().mean()
    assert error < 0.6 * (FEATURES - FEATURES.mean(0)).abs().mean()


@pytest.mark.parametrize(("guidance", "by_flow"), [(0.8, True), (0.0, False)])
def test_a_sketcher_that_learned_from_a_guided_teacher_is_not_fine_tuned_by_flow_matching(tmp_path, guidance, by_flow):
    with seeded():
        start = SketchingGenerator(3, 32, channels=(8,) * 5, style_dim=8, sketch_guidance=guidance)
    before = start.sketcher.first.weight.clone()
    training = make_training("sketch", start=start, images=80, checkpoint_images=80)
    tuned = run(training, tmp_path)
    losses = {name for row in training.logbook.rows for name in row}
    assert ("sketch" in losses, {"painting", "feature_l1"} <= losses) == (by_flow, True)
    assert not torch.equal(tuned.sketcher.first.weight, before)


def test_a_resumed_training_equals_an_unbroken_one(tmp_path, monkeypatch):
    settings = {"images": 80, "checkpoint_images": 72}
    unbroken = run(make_training("sketch", **settings), tmp_path / "unbroken")
    broken = make_training("sketch", **settings)
    broken.show = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        run(broken, tmp_path / "broken")
    assert same_weights(run(make_training("sketch", **settings), tmp_path / "broken"), unbroken)


def test_detail_that_all_drawn_tiles_share_is_trained_away(tmp_path, monkeypatch):
    """Nothing else acts on it here: the extractor sees only the mean color, and the critic is turned off."""
    for name, value in {
        "SKETCHING_ENDS": 1e-9,
        "PAINTING_ENDS": 2e-9,
        "JOINT_CRITIC_SHARE": 0,
        "WARM_UP_STEPS": 3,
    }.items():
        monkeypatch.setattr(recipe, name, value)
    checkers = {}
    for weight in 0, recipe.HABIT_WEIGHT:
        monkeypatch.setattr(recipe, "HABIT_WEIGHT", weight)
        training = make_training("sketch", images=240, batch=8, checkpoint_images=240, learning_rate=3)
        training.recipe.generator.painter.last.bias.data[:3] += 0.3  # one pixel of every four
        mean = run(training, tmp_path / str(weight))(FEATURES).mean((0, 1))
        checkers[weight] = (mean[::2, ::2] - mean[1::2, 1::2]).mean().abs()
    without, trained_away = checkers.values()
    assert trained_away < without / 2


def test_a_checkpoint_without_the_shared_detail_still_resumes():
    made = make_training("sketch").recipe
    stored = {name: value + 1 for name, value in made.state_dict().items() if name != "habit"}
    made.load_state_dict(stored)
    assert not made.habit.any()
    assert torch.equal(made.generator.angles, stored["generator.angles"])
