"""Grad-CAM (Selvaraju et al., 2017): where in a tile a model finds the evidence for its output."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.module import register_module_forward_hook

from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.core.device import full_precision
from vbiopsy.core.errors import InputError, some_of

LEAST_SIDE = 3
"""A map with fewer places a side is taken only if it is asked for by name."""
MOST_EXTRA_TOKENS = 9
INPUT = "input"
"""The tile's own three channels: the last resort, for a model with no other map."""


@dataclass(frozen=True)
class Cam:
    outputs: Tensor
    """[n]"""
    evidence: Tensor
    """[n, s, s], over the central square that the model sees: for a higher output, and negative against it."""
    layer: str


def grad_cam(predictor: Predictor, images: Tensor, layer: str | None = None) -> Cam:
    """For images [n, 3, h, w] in [-1, 1]: the sum of a layer's maps, each weighted by its mean gradient."""
    calls: list[tuple[nn.Module, object]] = []
    pixels, tile_px = images.detach().requires_grad_(), images.shape[-1]
    with torch.enable_grad(), full_precision():
        # The hook is on all modules, since a model may be any function that calls them.
        with register_module_forward_hook(lambda module, _, output: calls.append((module, output))):
            outputs = predictor.output(pixels)
        for name, maps in _candidates(calls, pixels, layer) if outputs.requires_grad else ():
            (gradient,) = torch.autograd.grad(outputs.sum(), maps, retain_graph=True, allow_unused=True)
            # After its last block, only the class token of a transformer reaches the output.
            weights = None if gradient is None else _on_grid(gradient).mean((2, 3), keepdim=True)
            if weights is not None and weights.any():
                evidence = (weights * _on_grid(maps.detach())).sum(1, keepdim=True).float()
                windowed = predictor.reads == "features" and maps is not pixels
                seen_px = predictor.pack.space.window_px if windowed else tile_px
                return Cam(outputs.detach(), functional.interpolate(evidence, seen_px, mode="bilinear")[:, 0], name)
    remedy = "name an earlier layer" if layer else "take no_grad and detach out of the model"
    raise InputError(f"{predictor.name} has no gradient at the places of {layer or 'a tile'}; {remedy}")


def attention(evidence: Tensor, like: Tensor | None = None) -> Tensor:
    """Evidence [n, h, w] from 0 to 1 over the positive range of each map, or of `like`.

    A call may rest on the model's bias, with no evidence for it anywhere. The places least against it then count.
    """
    like = evidence if like is None else like
    low, high = like.amin((1, 2), keepdim=True), like.amax((1, 2), keepdim=True)
    low = torch.where(high > 0, low.clamp(min=0), low)
    return ((evidence - low) / (high - low).clamp(min=torch.finfo(high.dtype).tiny)).clamp(0, 1)


def on_tile(window: Tensor, tile_px: int, outside: float = 0.0) -> Tensor:
    """Values for the central square, with `outside` all around them."""
    before = (tile_px - window.shape[-1]) // 2
    return functional.pad(window, (before, tile_px - window.shape[-1] - before) * 2, value=outside)


def _candidates(calls: list[tuple[nn.Module, object]], pixels: Tensor, layer: str | None) -> list[tuple[str, Tensor]]:
    """The layers to try, the last first."""
    names: dict[nn.Module, str] = {}
    for outer, _ in reversed(calls):
        if outer not in names:
            names |= {module: name or type(module).__name__ for name, module in outer.named_modules()}
    outputs = [(module, out) for module, out in reversed(calls) if isinstance(out, Tensor) and out.requires_grad]
    mapped = [(module, out) for module, out in outputs if _side(out) and len(out) == len(pixels)]
    found = [(names[module], out) for module, out in (mapped if layer else _usual(mapped))] + [(INPUT, pixels)]
    named = [(name, maps) for name, maps in found if not layer or f".{name}".endswith(f".{layer}")]
    if named:
        return named
    known = dict.fromkeys(name for name, maps in found if _side(maps) > 1)
    raise InputError(f"the model has no layer {layer!r} with a map (the last are {some_of(known, 8)}); choose one")


def _usual(mapped: list[tuple[nn.Module, Tensor]]) -> list[tuple[nn.Module, Tensor]]:
    """Maps that tell places apart, and of a transformer's tensors only the normalized tokens."""
    # Within a block that ends too coarse, a map may be on one of two branches, and would miss the other's evidence.
    blocks = [module for module, out in mapped if _side(out) < LEAST_SIDE and not isinstance(module, nn.Sequential)]
    branches = {child for block in blocks for child in block.children()}
    return [
        (module, out)
        for module, out in mapped
        if _side(out) >= LEAST_SIDE and module not in branches and (out.ndim == 4 or "Norm" in type(module).__name__)
    ]


def _side(maps: Tensor) -> int:
    """Of [n, channels, s, s], [n, s, s, channels] or [n, a few tokens + s², channels]; otherwise 0."""
    if maps.ndim == 3:
        side = math.isqrt(maps.shape[1])
        return side if maps.shape[1] - side**2 <= MOST_EXTRA_TOKENS else 0
    return maps.shape[2] if maps.ndim == 4 and maps.shape[2] in (maps.shape[1], maps.shape[3]) else 0


def _on_grid(maps: Tensor) -> Tensor:
    side = _side(maps)
    if maps.ndim == 3:
        return maps[:, -(side**2) :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    return maps if maps.shape[3] == side else maps.permute(0, 3, 1, 2)
