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
        self.blocks = nn.Sequential(*(_Block(tensors_under(f"blocks.{n}.", tensors)) for n in range(blocks or BLOCKS)))
        self.norm = _norm(tensors_under("norm.", tensors))

    def forward(self, images: Tensor) -> Tensor:
        patches = (self.patches(images) + self.positions).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.class_token.expand(len(images), -1, -1), patches], dim=1)
        tokens = self.norm(self.blocks(tokens))
        return class_and_mean(tokens, prefix_tokens=1) if self.is_cut_short else tokens[:, 0]


def _resampled(positions: Tensor, side: int) -> Tensor:
    grid = positions.transpose(1, 2).unflatten(2, (math.isqrt(positions.shape[1]), -1))
    return functional.interpolate(grid, side, mode="bicubic", antialias=True)


class _Block(nn.Module):
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self.norm1, self.norm2 = (_norm(tensors_under(f"norm{n}.", tensors)) for n in (1, 2))
        self.qkv = _linear(tensors_under("attn.qkv.", tensors))
        self.project = _linear(tensors_under("attn.proj.", tensors), tensors["ls1.gamma"])
        self.widen = _linear(tensors_under("mlp.fc1.", tensors))
        self.narrow = _linear(tensors_under("mlp.fc2.", tensors), tensors["ls2.gamma"])

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(tokens)).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.project(attended)
        return tokens + self.narrow(functional.gelu(self.widen(self.norm2(tokens))))


def _norm(tensors: dict[str, Tensor]) -> nn.Module:
    norm = nn.LayerNorm(_WIDTH, _EPSILON)
    norm.load_state_dict(tensors)
    return norm


def _linear(tensors: dict[str, Tensor], scale: Tensor | None = None) -> nn.Module:
    """`scale` is that of a LayerScale which follows it."""
    weight, bias = tensors["weight"], tensors["bias"]
    if scale is not None:
        weight, bias = weight * scale[:, None], bias * scale
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    layer.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return layer
