"""Adaptive discriminator augmentation (Karras et al., 2020), with that paper's distributions."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vbiopsy.gan.draws import Draws
from vbiopsy.gan.warp import move_pixels, warp

TARGET = 0.6
ADJUST_EVERY = 4
SHIFT_SIDES = 0.125
SCALE_OCTAVES = 0.2
BRIGHTNESS_SD = 0.2
CONTRAST_OCTAVES = 0.5
SATURATION_OCTAVES = 1.0


@dataclass(frozen=True)
class Augmentation:
    """What is done to each tile, in this order. Zero does nothing. Shifts are (x, y), in sides."""

    flip: Tensor
    quarter_turns: Tensor
    pixel_shift: Tensor
    scale_octaves: Tensor
    first_turn_rad: Tensor
    stretch_octaves: Tensor
    second_turn_rad: Tensor
    shift: Tensor
    brightness: Tensor
    contrast_octaves: Tensor
    luma_flip: Tensor
    hue_rad: Tensor
    saturation_octaves: Tensor

    @classmethod
    def draw(cls, probability: float, draws: Draws) -> "Augmentation":
        gates, uniform, normal = iter(draws.uniform(13).T), draws.uniform(8), draws.normal(7)
        each_turn = 1 - math.sqrt(1 - probability)  # so that one of the two happens with `probability`

        def sometimes(values: Tensor, chance: float = probability) -> Tensor:
            return values * (next(gates) < chance).view(-1, *[1] * (values.ndim - 1))

        return cls(
            flip=sometimes((2 * uniform[:, 0]).floor()),
            quarter_turns=sometimes((4 * uniform[:, 1]).floor()),
            pixel_shift=sometimes((2 * uniform[:, 2:4] - 1) * SHIFT_SIDES),
            scale_octaves=sometimes(normal[:, 0] * SCALE_OCTAVES),
            first_turn_rad=sometimes((2 * uniform[:, 4] - 1) * math.pi, each_turn),
            stretch_octaves=sometimes(normal[:, 1] * SCALE_OCTAVES),
            second_turn_rad=sometimes((2 * uniform[:, 5] - 1) * math.pi, each_turn),
            shift=sometimes(normal[:, 2:4] * SHIFT_SIDES),
            brightness=sometimes(normal[:, 4] * BRIGHTNESS_SD),
            contrast_octaves=sometimes(normal[:, 5] * CONTRAST_OCTAVES),
            luma_flip=sometimes((2 * uniform[:, 6]).floor()),
            hue_rad=sometimes((2 * uniform[:, 7] - 1) * math.pi),
            saturation_octaves=sometimes(normal[:, 6] * SATURATION_OCTAVES),
        )

    def __call__(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return self._recolor(self._reshape(images))

    def _reshape(self, images: Tensor) -> Tensor:
        side_px, one = images.shape[-1], torch.ones_like(self.flip)
        scale, stretch = self.scale_octaves.exp2(), self.stretch_octaves.exp2()
        # The inverses, so the first operation stands first.
        whole_pixels = (
            _scaling(1 - 2 * self.flip, one)
            @ _turning(-self.quarter_turns * math.pi / 2).round()
            @ _shifting(-2 * (self.pixel_shift * side_px).round() / side_px)
        )
        fractional = (
            _scaling(1 / scale, 1 / scale)
            @ _turning(-self.first_turn_rad)
            @ _scaling(1 / stretch, stretch)
            @ _turning(-self.second_turn_rad)
            @ _shifting(-2 * self.shift)
        )
        moved = move_pixels(images, whole_pixels)
        # Warping is most of the cost, and most tiles need none while the probability is low.
        rows = (fractional != _scaling(one, one)).flatten(1).any(1).nonzero()[:, 0]
        return moved.index_copy(0, rows, warp(images[rows], (whole_pixels @ fractional)[rows])) if len(rows) else moved

    def _recolor(self, images: Tensor) -> Tensor:
        """The last three change only a color's part along the gray axis, or only its part across it."""
        contrast, hue = self.contrast_octaves.exp2()[:, None, None], self.hue_rad[:, None, None]
        along, identity = images.new_full((3, 3), 1 / 3), torch.eye(3).to(images)
        quarter_turn = (identity.roll(1, 0) - identity.roll(-1, 0)) / math.sqrt(3)
        across = (identity - along) * hue.cos() + quarter_turn * hue.sin()
        mixing = (
            along * (1 - 2 * self.luma_flip[:, None, None]) + across * self.saturation_octaves.exp2()[:, None, None]
        )
        return ((contrast * mixing) @ (images.flatten(2) + self.brightness[:, None, None])).view(images.shape)


class AdaptiveAugmentation(nn.Module):
    """The probability rises while the discriminator is too sure of real tiles. `sweep_images` take it from 0 to 1."""

    probability: Tensor
    signs: Tensor

    def __init__(self, batch: int, sweep_images: int) -> None:
        super().__init__()
        self.stride = ADJUST_EVERY * batch / sweep_images
        self.register_buffer("probability", torch.zeros(()))
        self.register_buffer("signs", torch.zeros(()))

    def forward(self, images: Tensor, draws: Draws) -> Tensor:
        probability = self.probability.item()
        return Augmentation.draw(probability, draws)(images) if probability else images

    def adjust(self, step: int, real_sign: float) -> None:
        """`real_sign` is the mean sign of the step's logits on real tiles."""
        self.signs += real_sign
        if (step + 1) % ADJUST_EVERY == 0:
            self.probability.add_((self.signs / ADJUST_EVERY - TARGET).sign() * self.stride).clamp_(0, 1)
            self.signs.zero_()


def _scaling(x: Tensor, y: Tensor) -> Tensor:
    return torch.stack([x, y, torch.ones_like(x)], 1).diag_embed()


def _turning(angles_rad: Tensor) -> Tensor:
    matrices = _scaling(angles_rad.cos(), angles_rad.cos())
    matrices[:, 1, 0], matrices[:, 0, 1] = angles_rad.sin(), -angles_rad.sin()
    return matrices


def _shifting(offsets: Tensor) -> Tensor:
    matrices = torch.eye(3, dtype=offsets.dtype, device=offsets.device).repeat(len(offsets), 1, 1)
    matrices[:, :2, 2] = offsets
    return matrices
