import math
from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from scipy import ndimage, stats
from scipy.spatial.transform import Rotation

from vbiopsy.gan.ada import AdaptiveAugmentation, Augmentation
from vbiopsy.gan.draws import Draws

NOISE = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
SMOOTH = torch.from_numpy(ndimage.gaussian_filter(NOISE.numpy(), (0, 0, 2, 2)))
SMOOTH /= SMOOTH.std()


def only(**values):
    nothing = Augmentation.draw(0, Draws.seeded([0]))
    return replace(nothing, **{name: torch.tensor([value]).float() for name, value in values.items()})


def test_with_probability_zero_nothing_changes():
    torch.testing.assert_close(only()(NOISE), NOISE)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("flip", [0, 1])
def test_flips_turns_and_whole_shifts_move_pixels_exactly(flip, turns):
    turned = np.rot90(NOISE[0].numpy()[..., :: 1 - 2 * flip], -turns, (1, 2))
    expected = ndimage.shift(turned, (0, -3, 4), order=0, mode="reflect")
    moved = only(flip=flip, quarter_turns=turns, pixel_shift=(0.12, -0.1))(NOISE)
    np.testing.assert_allclose(moved[0], expected, atol=1e-6)


def turning(angle):
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


@pytest.mark.parametrize(
    ("values", "matrix"),
    [
        ({"scale_octaves": 0.3}, np.eye(2) * 2**0.3),
        ({"first_turn_rad": 2.0}, turning(2)),
        ({"stretch_octaves": 0.3}, np.diag([2**0.3, 2**-0.3])),
        ({"shift": (0.11, -0.3)}, np.eye(2)),
        (
            {"flip": 1, "first_turn_rad": 0.5, "stretch_octaves": 0.4, "second_turn_rad": -1.2, "shift": (0.05, 0.1)},
            turning(-1.2) @ np.diag([2**0.4, 2**-0.4]) @ turning(0.5) @ np.diag([-1, 1]),
        ),
    ],
)
def test_warps_agree_with_scipys_splines(values, matrix):
    inverse, shift = np.linalg.inv(matrix), 32 * np.array(values.get("shift", (0, 0)))
    offset = 15.5 - inverse @ (15.5 + shift)
    planes = [ndimage.affine_transform(plane.T, inverse, offset, mode="reflect").T for plane in SMOOTH[0].numpy()]
    error = np.median(np.abs(only(**values)(SMOOTH)[0].numpy() - planes))
    assert error < 0.02  # A tenth of a pixel's shift gives more.


def test_a_warp_keeps_the_finest_detail():
    """Half a pixel of bilinear shift would halve the deviation of white noise."""
    assert only(shift=(1 / 64, 1 / 64))(NOISE).std() > 0.7 * NOISE.std()


def test_colors_change_as_the_paper_lists_them():
    gray_axis = np.ones(3) / math.sqrt(3)
    colors = (NOISE[0].flatten(1).T.numpy() + 0.3) * 2**-0.4
    colors = colors - 2 * np.outer(colors @ gray_axis, gray_axis)
    colors = Rotation.from_rotvec(1.1 * gray_axis).apply(colors)
    colors = colors.mean(1, keepdims=True) + 2**0.7 * (colors - colors.mean(1, keepdims=True))
    changed = only(brightness=0.3, contrast_octaves=-0.4, luma_flip=1, hue_rad=1.1, saturation_octaves=0.7)(NOISE)
    np.testing.assert_allclose(changed[0].flatten(1).T, colors, atol=1e-5)


def test_each_change_is_drawn_independently_from_the_papers_distribution():
    drawn = Augmentation.draw(0.4, Draws.seeded(range(3000)))
    each_turn, circle = 1 - 0.6**0.5, stats.uniform(-math.pi, 2 * math.pi)
    expected = {
        "flip": (0.2, None),
        "quarter_turns": (0.3, None),
        "pixel_shift": (0.4, stats.uniform(-0.125, 0.25)),
        "scale_octaves": (0.4, stats.norm(0, 0.2)),
        "first_turn_rad": (each_turn, circle),
        "stretch_octaves": (0.4, stats.norm(0, 0.2)),
        "second_turn_rad": (each_turn, circle),
        "shift": (0.4, stats.norm(0, 0.125)),
        "brightness": (0.4, stats.norm(0, 0.2)),
        "contrast_octaves": (0.4, stats.norm(0, 0.5)),
        "luma_flip": (0.2, None),
        "hue_rad": (0.4, circle),
        "saturation_octaves": (0.4, stats.norm(0, 1)),
    }
    columns = [getattr(drawn, field.name).reshape(3000, -1)[:, 0].numpy() for field in fields(drawn)]
    for values, (share, distribution) in zip(columns, expected.values(), strict=True):
        assert (values != 0).mean() == pytest.approx(share, abs=0.03)
        assert distribution is None or stats.kstest(values[values != 0], distribution.cdf).pvalue > 1e-3
    for table in columns, np.not_equal(columns, 0):
        assert np.abs(np.corrcoef(table) - np.eye(13)).max() < 0.08


def test_first_and_second_derivatives_agree_with_finite_differences():
    drawn = Augmentation.draw(0.9, Draws.seeded([1, 2]))
    values = {field.name: getattr(drawn, field.name).double() for field in fields(drawn)}
    for name in "scale_octaves", "first_turn_rad", "stretch_octaves", "second_turn_rad", "shift":
        values[name][1] = 0  # One tile is warped, and the other only moved.
    images = NOISE[..., :4, :8].reshape(2, 3, 4, 4).double().requires_grad_()

    def bent(images):
        return Augmentation(**values)(images).sin()

    assert torch.autograd.gradcheck(bent, images, fast_mode=True)
    assert torch.autograd.gradgradcheck(bent, images, fast_mode=True)


def test_the_probability_moves_every_fourth_step_and_stays_a_probability():
    augment, seen = AdaptiveAugmentation(batch=256, sweep_images=500_000), []
    for step, sign in enumerate([0.5] * 4 + [1, 1, 1, -0.5] * 2 + [1, 1, 1, -0.7]):
        augment.adjust(step, sign)
        seen.append(augment.probability.item() / (4 * 256 / 500_000))
    assert seen == pytest.approx([0] * 7 + [1] * 4 + [2] * 4 + [1])


def test_the_probability_settles_where_the_mean_sign_is_the_target():
    augment = AdaptiveAugmentation(batch=8, sweep_images=3200)
    for step in range(400):
        augment.adjust(step, 0.9 - augment.probability.item())
    assert augment.probability == pytest.approx(0.3, abs=0.011)
