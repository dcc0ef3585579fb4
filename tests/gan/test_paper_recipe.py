import copy

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from tests.support.generators import tiny_generator
from tests.support.trainings import FEATURES, MeanColor, make_training, run
from vbiopsy.gan.descent import update
from vbiopsy.gan.draws import Draws
from vbiopsy.gan.paper_recipe import path_lengths, r1_penalty
from vbiopsy.gan.recipe import Batch

REAL = torch.rand(4, 3, 8, 8, generator=torch.Generator().manual_seed(0)) * 2 - 1
BATCH = Batch(REAL, FEATURES[:4], FEATURES, torch.arange(4))


def draws(count=4):
    return Draws.seeded(range(count))


def assert_gradients(recipe, loss, network):
    """`network` holds the gradient of `loss`, and nothing else holds any."""
    weights = list(network.parameters())
    expected = torch.autograd.grad(loss, weights, materialize_grads=True)
    for weight, gradient in zip(weights, expected, strict=True):
        torch.testing.assert_close(0 * weight if weight.grad is None else weight.grad, gradient, atol=1e-4, rtol=1e-4)
    assert {id(weight) for weight in recipe.parameters() if weight.grad is not None} <= set(map(id, weights))


def test_the_feature_term_starts_at_ten_unless_its_weight_is_given():
    chosen, given = make_training("paper").recipe, make_training("paper", feature_weight=100).recipe
    chosen.calibrate(BATCH)
    given.calibrate(BATCH)
    start = (MeanColor()(chosen.generator(BATCH.features)) - BATCH.features).abs().mean().item()
    assert (chosen.feature_weight * start, given.feature_weight) == (pytest.approx(10), 100)


@pytest.mark.parametrize(("name", "weight"), [("paper", 7), ("stylegan", None)])
def test_the_generators_loss_augments_for_the_discriminator_but_not_for_the_extractor(name, weight):
    recipe, same = make_training(name, feature_weight=weight).recipe, draws()
    recipe.step(BATCH, 1, 0, draws())
    drawn, _ = recipe.draw(BATCH.features, same)
    adversarial = -recipe.discriminator(recipe.augment(drawn, same)).sigmoid().log().mean()
    feature_l1 = (drawn.mean((2, 3)) - BATCH.features).abs().mean()
    assert_gradients(recipe, adversarial + (weight or 0) * feature_l1, recipe.generator)


def test_the_discriminators_loss_is_cross_entropy_on_augmented_tiles():
    recipe, same = make_training("paper").recipe, draws()
    losses = recipe.discriminate(BATCH, 1, 0, draws())
    drawn = recipe.draw(BATCH.features, same)[0].detach()
    on_drawn, on_real = (recipe.discriminator(recipe.augment(tiles, same)).sigmoid() for tiles in (drawn, REAL))
    assert_gradients(recipe, -(1 - on_drawn).log().mean() - on_real.log().mean(), recipe.discriminator)
    assert losses["real_sign"] == 2 * (on_real > 0.5).float().mean() - 1


def test_r1_of_a_linear_discriminator_is_its_squared_weights():
    linear = nn.Sequential(nn.Flatten(), nn.Linear(12, 1))
    torch.testing.assert_close(r1_penalty(linear, torch.ones(5, 3, 2, 2)), linear[1].weight.square().sum())


def test_r1_goes_through_the_augmentation_and_counts_sixteen_times():
    recipe = make_training("paper", r1_gamma=8.2).recipe
    recipe.flatten(BATCH, 0, 0, draws())
    logits = torch.autograd.functional.jacobian(
        lambda real: recipe.discriminator(recipe.augment(real, draws())), REAL, create_graph=True
    )
    assert_gradients(recipe, 16 * 8.2 / 2 * logits.sum(0).square().sum() / 4, recipe.discriminator)


def test_path_lengths_agree_with_finite_differences():
    generator, features = tiny_generator(3, 8).double(), FEATURES[:1].double()
    styles, probe = generator.styles(features).clone().requires_grad_(), REAL[:1].double()
    nudges = 1e-6 * torch.eye(40).double().view(40, 4, 10)
    ahead, behind = (generator.synthesize(features.expand(40, -1), styles + way * nudges) for way in (1, -1))
    slopes = ((ahead - behind) * probe / 8).sum((1, 2, 3)).view(4, 10) / 2e-6
    lengths = path_lengths(generator.synthesize(features, styles), styles, probe)
    assert lengths.item() == pytest.approx(slopes.square().sum(1).mean().sqrt().item(), rel=1e-5)


def test_the_path_penalty_takes_half_the_batch_counts_four_times_and_follows_its_mean():
    recipe, same = make_training("paper", ada=False).recipe, draws(2)
    recipe.path_mean.fill_(0.5)
    losses = recipe.even_paths(BATCH, 0, 0, draws())
    lengths = path_lengths(*recipe.draw(BATCH.features[:2], same), same.normal(3, 8, 8))
    assert_gradients(recipe, 4 * 2 * (lengths - 0.5).square().mean(), recipe.generator)
    recipe.conclude(0, losses)
    assert recipe.path_mean == pytest.approx(0.99 * 0.5 + 0.01 * lengths.mean().item())


def test_penalties_are_steps_of_their_own_and_adam_is_set_to_match():
    recipe = make_training("paper").recipe
    assert [len(recipe.phases(step)) for step in range(17)] == [4, 2, 2, 2, *[3, 2, 2, 2] * 3, 4]
    rates = [(each.defaults["lr"], *each.defaults["betas"]) for each in recipe.optimizers]
    np.testing.assert_allclose(rates, [(0.0016, 0, 0.99199), (0.00188235, 0, 0.990585)], rtol=1e-5)


def test_nine_tiles_in_ten_take_their_styles_from_noise_from_a_uniform_slot_on():
    recipe, features = make_training("paper").recipe, FEATURES.repeat(50, 1)
    with torch.no_grad():
        own = (recipe.draw(features, draws(1200))[1] == recipe.generator.styles(features)).all(2)
    assert torch.equal(own, own.cummin(1).values)
    counts = np.bincount(own.sum(1))
    assert counts[0] == 0
    assert stats.chisquare(counts[1:], [360, 360, 360, 120]).pvalue > 0.01


@pytest.mark.parametrize(("layout_maps", "fresh"), [(0, True), (2, False)])
def test_stored_noise_is_replaced_in_training_only_and_derived_noise_never(layout_maps, fresh):
    generator, features = tiny_generator(3, 8, layout_maps=layout_maps), FEATURES[:1].expand(2, -1)
    before = generator(features)
    drawn, _ = make_training("paper", start=generator, style_mixing=0).recipe.draw(features, draws(2))
    assert torch.allclose(*drawn, atol=1e-5) != fresh
    assert torch.equal(generator(features), before)


def test_an_ordinary_stylegan_ignores_features_and_learns_the_mean_style_of_noise(tmp_path):
    training = make_training("stylegan", images=256, batch=64, learning_rate=1e-6, checkpoint_images=256)
    first, second = (training.recipe.draw(features, draws())[0] for features in (FEATURES[:4], FEATURES[4:8]))
    assert torch.equal(first, second)
    generator = run(training, tmp_path)
    styles = generator.styles(draws(1).normal(5000, 3)[0])[:, 0]
    assert ((generator.mean_style - styles.mean(0)).abs() < 4 * styles.std(0) / 256**0.5).all()


def test_the_result_is_a_moving_average_whose_half_life_grows_to_a_limit(tmp_path):
    training, seen = make_training("paper", images=80, checkpoint_images=80), []
    recipe = training.recipe
    bias, recipe.average_images = recipe.generator.to_rgb[0].bias, 3
    expected = bias.detach().clone()
    recipe.conclude = lambda *_: seen.append(bias.detach().clone())
    result = run(training, tmp_path).to_rgb[0].bias
    for step, value in enumerate(seen, 1):
        kept = 0.5 ** (4 / min(3, 0.05 * 4 * step))
        expected = kept * expected + (1 - kept) * value
    torch.testing.assert_close(result, expected, atol=1e-6, rtol=0)
    assert (result - bias).abs().max() > 1e-4


def test_float16_gradients_are_scaled_back_and_a_step_that_overflows_is_skipped():
    half, full = (make_training("paper", precision=kind, feature_weight=1).recipe for kind in (torch.float16, None))
    for recipe in half, full:
        recipe.optimizers = (torch.optim.SGD(recipe.generator.parameters(), 1),)
        start = nn.utils.parameters_to_vector(weight.contiguous() for weight in recipe.generator.parameters())
        recipe.step(BATCH, 1, 0, draws())
        update(recipe, 1, 1)
    ends = [torch.cat([weight.flatten() for weight in recipe.generator.parameters()]) for recipe in (half, full)]
    assert 0 < (ends[0] - ends[1]).norm() < 0.05 * (ends[1] - start).norm()

    before = copy.deepcopy(half.generator.state_dict())
    half.scaler.update(2.0**40)
    half.step(BATCH, 1, 0, draws())
    update(half, 1, 1)
    torch.testing.assert_close(half.generator.state_dict(), before, atol=0, rtol=0)
    assert half.scaler.get_scale() == 2.0**39
