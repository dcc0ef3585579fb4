"""Deep texture representations: the Gram matrix of a CNN layer, pooled compactly by Random Maclaurin (Gao et al.)."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.errors import InputError, some_of

TEXTURE_DIM = 1024
MIDDLE_STRIDE = 8
_ROOT_FLOOR = 1e-12  # keeps the root's gradient finite at zero


def maclaurin_signs(channels: int) -> Tensor:
    """[2, TEXTURE_DIM, channels] of ±1. Stored vectors depend on them: they must never change.

    They are the bits of a standard hash, since random generators may change their streams from release to release.
    """
    stream = hashlib.shake_256(f"vbiopsy textures {channels}".encode()).digest(2 * TEXTURE_DIM * channels // 8)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(2, TEXTURE_DIM, channels)
    return torch.from_numpy(bits).float() * 2 - 1


class CompactBilinear(nn.Module):
    """[n, channels, h, w] to [n, TEXTURE_DIM]. Inner products approximate those of the Gram matrices."""

    signs: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("signs", maclaurin_signs(channels), persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        values, (first, second) = maps.flatten(2), self.signs
        channels, positions = values.shape[1:]
        if positions > channels:  # the same sum, in whichever order is cheaper
            pooled = ((first @ (values @ values.mT / positions)) * second).sum(2)
        else:
            pooled = ((first @ values) * (second @ values)).mean(2)
        return pooled / TEXTURE_DIM**0.5


class Textures(nn.Module):
    """A CNN, cut off after the last of `layers`. It gives each layer's unit vector, side by side."""

    def __init__(self, model: nn.Module, layers: Sequence[str], input_px: int) -> None:
        from timm.models import create_feature_extractor

        super().__init__()
        self.layers = tuple(layers)
        hint = f"use a CNN and one of its modules, such as {some_of(stage_layers(model), 6) or 'a convolution'}"
        if unknown := [layer for layer in layers if not layer or layer not in dict(model.named_modules())]:
            raise InputError(f"the network has no layer named {unknown[0]!r}; {hint}")
        for module in model.modules():
            if isinstance(getattr(module, "inplace", None), bool):
                module.inplace = False  # type: ignore[assignment]  # it would overwrite the layer before it
        try:
            self.trunk = create_feature_extractor(model, list(layers)).eval()
            with torch.no_grad():
                shapes = {name: maps.shape for name, maps in self.trunk(torch.zeros(1, 3, input_px, input_px)).items()}
        except (RuntimeError, ValueError, TypeError, AssertionError, AttributeError) as error:
            raise InputError(f"{some_of(layers)} cannot be computed at {input_px} px ({error}); {hint}") from error
        for layer, shape in shapes.items():
            if len(shape) != 4 or shape[2] != shape[3]:
                raise InputError(f"{layer} gives {list(shape[1:])}, not maps [channels, h, w]; {hint}")
        self.pools = nn.ModuleList(CompactBilinear(shapes[layer][1]) for layer in layers)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.trunk(images)
        with torch.autocast(images.device.type, enabled=False):
            pooled = [pool(maps[layer].float()) for layer, pool in zip(self.layers, self.pools, strict=True)]
            roots = [values / (values.abs() + _ROOT_FLOOR).sqrt() for values in pooled]
            return torch.cat([functional.normalize(values) for values in roots], dim=1)


def stage_layers(model: Any) -> dict[str, int]:
    """The layer that ends each stage of a timm model, with its stride."""
    return {stage["module"]: stage["reduction"] for stage in getattr(model, "feature_info", ()) if stage["module"]}


def middle_layer(model: nn.Module) -> str:
    if not (stages := stage_layers(model)):
        raise InputError("timm lists no stages for this network; name a layer, as in texture:<model>@<layer>")
    return min(stages, key=lambda layer: abs(np.log2(stages[layer] / MIDDLE_STRIDE)))
