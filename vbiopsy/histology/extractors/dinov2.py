"""The bundled packs' extractor from torch's own layers. Importing timm takes longer than most of their jobs."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.histology.extractors.tokens import class_and_mean
from vbiopsy.learn.weights import tensors_under

MODEL = "vit_small_patch14_dinov2.lvd142m"
REPOSITORY = f"timm/{MODEL}"
DIGEST = "37176328b130631a2edff57f65e85aca9c4988e45a88b49b627dc4de4d8317c2"
"""Any other weights go through timm, which checks and converts them."""
BLOCKS, PATCH_PX = 12, 14
_WIDTH, _HEADS, _EPSILON = 384, 6, 1e-6


class SmallDinov2(nn.Module):
    """Gives what timm's model gives or, with `blocks`, what `EarlyTokens` makes of it."""

    class_token: Tensor
    positions: Tensor

    def __init__(self, tensors: dict[str, Tensor], input_px: int, blocks: int | None) -> None:
        super().__init__()
        self.is_cut_short = blocks is not None
        self.patches = nn.Conv2d(3, _WIDTH, PATCH_PX, PATCH_PX)
        self.patches.load_state_dict(tensors_under("patch_embed.proj.", tensors))
        self.register_buffer("class_token", tensors["cls_token"] + tensors["pos_embed"][:, :1])
        self.register_buffer("positions", _resampled(tensors["pos_embed"][:, 1:], input_px // PATCH_PX))
        self.blocks = nn.Sequential(*(_block(tensors_under(f"blocks.{n}.", tensors)) for n in range(blocks or BLOCKS)))
        self.norm = nn.LayerNorm(_WIDTH, _EPSILON)
        self.norm.load_state_dict(tensors_under("norm.", tensors))

    def forward(self, images: Tensor) -> Tensor:
        patches = (self.patches(images) + self.positions).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.class_token.expand(len(images), -1, -1), patches], dim=1)
        tokens = self.norm(self.blocks(tokens))
        return class_and_mean(tokens, prefix_tokens=1) if self.is_cut_short else tokens[:, 0]


def _resampled(positions: Tensor, side: int) -> Tensor:
    grid = positions.transpose(1, 2).unflatten(2, (math.isqrt(positions.shape[1]), -1))
    return functional.interpolate(grid, side, mode="bicubic", antialias=True)


def _block(tensors: dict[str, Tensor]) -> nn.Module:
    block = nn.TransformerEncoderLayer(
        _WIDTH, _HEADS, 4 * _WIDTH, 0.0, "gelu", _EPSILON, batch_first=True, norm_first=True
    )
    places = {
        "norm1.": "norm1.",
        "attn.qkv.": "self_attn.in_proj_",
        "attn.proj.": "self_attn.out_proj.",
        "norm2.": "norm2.",
        "mlp.fc1.": "linear1.",
        "mlp.fc2.": "linear2.",
    }
    weights = {
        new + name: tensor for old, new in places.items() for name, tensor in tensors_under(old, tensors).items()
    }
    # torch's layer has no LayerScale, so that goes into the layer before it.
    for layer, scale in ("self_attn.out_proj", tensors["ls1.gamma"]), ("linear2", tensors["ls2.gamma"]):
        weights[f"{layer}.weight"] = weights[f"{layer}.weight"] * scale[:, None]
        weights[f"{layer}.bias"] = weights[f"{layer}.bias"] * scale
    block.load_state_dict(weights)
    return block
