"""CAM-blending: an edit is let through each of the generator's layers only where the model attends."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.learn.pixels import HALF_RANGE

KEPT_BELOW, CHANGED_ABOVE = 0.05, 0.3
"""Attention between these is a soft edge. Blending at every layer would compound any share short of the whole."""
MOST_GAIN = 2.0
_SMOOTHED_OVER = 1 / 16


def edit_mask(attention: Tensor) -> Tensor:
    """Attention [n, h, w] to the share of the edit that each place gets, [n, 1, h, w]."""
    reach_px = round(attention.shape[-1] * _SMOOTHED_OVER / 2)
    shares = ((attention[:, None] - KEPT_BELOW) / (CHANGED_ABOVE - KEPT_BELOW)).clamp(0, 1)
    return functional.avg_pool2d(shares, 2 * reach_px + 1, 1, reach_px, count_include_pad=False)


def gain(mask: Tensor) -> Tensor:
    """[n, 1, 1]. The mapper learned to edit whole tiles, so an edit of a part must be stronger to do as much."""
    return (1 / mask.mean((2, 3))[:, :, None]).clamp(max=MOST_GAIN)


class Blender:
    """Draws edits of the tiles of `features` [n, d], whose own maps take the place of what the mask leaves out."""

    def __init__(self, generator: TileGenerator, features: Tensor, mask: Tensor) -> None:
        self._generator, self._features, self._mask = generator, features, mask
        self._sources: dict[nn.Module, Tensor] = {}
        with self._hooked(self._keep):
            generator.synthesize(features, generator.styles(features))

    def __call__(self, styles: Tensor) -> Tensor:
        with self._hooked(self._blend):
            return self._generator.synthesize(self._features, styles)

    @contextmanager
    def _hooked(self, hook: Callable[..., Tensor]) -> Iterator[None]:
        with ExitStack() as hooks:
            for layer, canvas_px in self._generator.canvases_px.items():
                hooks.enter_context(layer.register_forward_hook(partial(hook, canvas_px)))
            yield

    def _keep(self, canvas_px: int, layer: nn.Module, inputs: object, maps: Tensor) -> Tensor:
        self._sources[layer] = maps
        return maps

    def _blend(self, canvas_px: int, layer: nn.Module, inputs: object, maps: Tensor) -> Tensor:
        margin_px = (maps.shape[-1] - canvas_px) // 2
        mask = functional.pad(functional.adaptive_avg_pool2d(self._mask, canvas_px), (margin_px,) * 4, "replicate")
        return torch.lerp(self._sources[layer], maps, mask.to(maps.dtype))


def change_by_attention(before: Tensor, after: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
    """The mean change, in gray levels, of the third of each tile with the least evidence and of that with the most."""
    change = (after.clamp(-1, 1) - before.clamp(-1, 1)).abs().mean(1).flatten(1) * HALF_RANGE
    ranked, third = change.gather(1, evidence.flatten(1).argsort(dim=1, stable=True)), change.shape[1] // 3
    return ranked[:, :third].mean(1), ranked[:, -third:].mean(1)
