"""The sketcher: a rectified flow (Liu et al., 2023) from noise to the tile at a quarter of its side.

A feature loss hardly teaches where glands, nests and stroma lie, since any change to them moves every nucleus. A flow
learns that from real tiles directly, by plain regression.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.gan import thumbnail
from vbiopsy.gan.sketching.blocks import Block, fold_pixels, summarizer, unfold_pixels
from vbiopsy.learn.constants import constant

REDUCTION = 4
AXIS_WEIGHTS = (0.8, 0.45, 0.4)
"""Of `thumbnail.AXES`. Brightness holds most of the structure, so the flow decides it first."""
TIME_WAVES = 8
HINT_MAPS = 8
EARLY_BIAS = 1.5
"""The architecture is decided early in the flow, so steps and training times crowd there."""
LATEST_TIME = 0.85
GUIDED_UNTIL = 0.3
ROUGH_COMPONENTS = 4
COARSE_WEIGHT = 3.0
"""Of the error over 16 px of the tile. Few of the sketch's numbers are that coarse, but they make the glands."""
_TO_SKETCH = torch.tensor(thumbnail.AXES, device="cpu") * torch.tensor(AXIS_WEIGHTS, device="cpu")[:, None]
_TO_COLORS = tuple(map(tuple, _TO_SKETCH.inverse().tolist()))


def sketches_of(images: Tensor) -> Tensor:
    """[n, 3, h, w] in [-1, 1] -> [n, 3, h / 4, w / 4], less each tile's mean color."""
    weights = constant(AXIS_WEIGHTS, images)[:, None, None]
    return thumbnail.thumbnails_of(images, images.shape[-1] // REDUCTION) * weights


def colors_of(sketches: Tensor) -> Tensor:
    """Back to red, green and blue, about the tile's mean."""
    return (sketches[:, None] * constant(_TO_COLORS, sketches)[:, :, None, None]).sum(2)


def roughly(style: Tensor) -> Tensor:
    """Only its first few components."""
    return style * (torch.arange(style.shape[1], device=style.device) < ROUGH_COMPONENTS)


class Sketcher(nn.Module):
    """A U-Net of three levels. `widths` run from the coarsest."""

    def __init__(self, style_dim: int, side_px: int, widths: Sequence[int], steps: int, guidance: float = 0) -> None:
        super().__init__()
        coarse, middle, fine = widths
        self.steps, self.guidance = steps, guidance
        self.coarse_px = side_px // 8
        self.summary = summarizer(style_dim, coarse)
        self.time = nn.Linear(2 * TIME_WAVES, coarse)
        # Features say a little about where things lie, such as which side is glass.
        self.hints = nn.Linear(coarse, HINT_MAPS * self.coarse_px**2)
        self.hinted = nn.Linear(HINT_MAPS, coarse, bias=False)
        self.first = nn.Conv2d(4 * thumbnail.MAPS, fine, 3, padding=1)
        self.downs = nn.ModuleList(Block(width, coarse) for width in (fine, middle))
        self.narrow = nn.ModuleList([nn.Conv2d(4 * fine, middle, 1), nn.Conv2d(4 * middle, coarse, 1)])
        self.bottom = Block(coarse, coarse)
        self.widen = nn.ModuleList([nn.Conv2d(coarse, 4 * middle, 1), nn.Conv2d(middle, 4 * fine, 1)])
        self.ups = nn.ModuleList(nn.ModuleList(Block(width, coarse) for _ in range(2)) for width in (middle, fine))
        self.last = nn.Conv2d(fine, 4 * thumbnail.MAPS, 3, padding=1)
        with torch.no_grad():
            self.last.weight *= 0.1
        self.carry = nn.Linear(coarse, thumbnail.MAPS)

    def forward(self, style: Tensor, noise: Tensor, taught_step: int | None = None) -> Tensor:
        """Adams and Bashforth's two-step method; Euler's would wash out a third of the contrast.

        Early steps are pushed away from what the style's first few components alone would give (Ho and Salimans,
        2022). Without that, a lumen falls apart into many small gaps.

        With `taught_step`, gradients pass through that step alone.
        """
        times = [(step / self.steps) ** EARLY_BIAS for step in range(self.steps + 1)]
        summaries = self.summary(torch.cat([style, roughly(style)]))
        maps, earlier = noise, None
        for step, (now, then) in enumerate(pairwise(times)):
            if step == taught_step:
                torch.clear_autocast_cache()  # In older torch, 16-bit copies made without gradients pass none on.
            with torch.set_grad_enabled(torch.is_grad_enabled() and taught_step in (None, step)):
                seen = maps if taught_step is None else maps.detach()
                velocity = self._guided_velocity(summaries, seen, now)
            turn = 0 if earlier is None else (velocity - earlier) / (now - times[step - 1])
            maps = maps + (then - now) * (velocity + turn * (then - now) / 2)
            earlier = velocity
        return maps

    def loss(self, style: Tensor, noise: Tensor, real: Tensor, shares: Tensor) -> Tensor:
        """`shares` are uniform from 0 to 1, and choose the times."""
        times = LATEST_TIME * shares**EARLY_BIAS
        between = torch.lerp(noise, real, times[:, None, None, None])
        error = self.velocity(self.summary(style), between, times) - (real - noise)
        return error.square().mean() + COARSE_WEIGHT * functional.avg_pool2d(error, 4).square().mean()

    def _guided_velocity(self, summaries: Tensor, maps: Tensor, now: float) -> Tensor:
        if not self.guidance or not 0 < now < GUIDED_UNTIL:
            return self.velocity(summaries[: len(maps)], maps, maps.new_full((len(maps),), now))
        own, rough = self.velocity(summaries, torch.cat([maps, maps]), maps.new_full((len(summaries),), now)).chunk(2)
        return own + self.guidance * (own - rough)

    def velocity(self, summary: Tensor, maps: Tensor, times: Tensor) -> Tensor:
        angles = times[:, None] * torch.arange(1, TIME_WAVES + 1, device=times.device) * (math.pi / 2)
        summary = functional.silu(summary + self.time(torch.cat([angles.sin(), angles.cos()], dim=1)))
        x, skipped = self.first(fold_pixels(maps)), []
        for block, narrow in zip(self.downs, self.narrow, strict=True):
            skipped.append(block(x, summary))
            x = narrow(fold_pixels(skipped[-1]))
        hints = self.hinted(self.hints(summary).unflatten(1, (self.coarse_px, self.coarse_px, HINT_MAPS)))
        x = self.bottom(x + hints.permute(0, 3, 1, 2), summary)
        for blocks, widen in zip(self.ups, self.widen, strict=True):
            x = unfold_pixels(widen(x)) + skipped.pop()
            for block in blocks.children():
                x = block(x, summary)
        return unfold_pixels(self.last(x)) + self.carry(summary)[:, :, None, None] * maps
