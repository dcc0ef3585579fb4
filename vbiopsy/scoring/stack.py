"""Attention-MIL networks of one shape, evaluated together.

For a tile x: h = relu(encoder x), output = head h, raw attention = attention tanh(attention_hidden h). A bag's output
is the attention-weighted mean of its tiles' outputs, which equals the head applied to the pooled h, since it is linear.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from vbiopsy.core.errors import InputError
from vbiopsy.learn.dense import dense
from vbiopsy.scoring.targets import Network, ScoreNote, Target

LAYERS = ("encoder", "attention_hidden", "attention", "head")
# A block of hidden activations of this size stays in the processor's cache.
_BLOCK_UNITS, _BLOCK_TILES = 2048, 1024


@dataclass(frozen=True)
class Stack:
    networks: tuple[Network, ...]
    weights: dict[str, Tensor]
    """For each of LAYERS, `<layer>.weight` [networks, out, in] and `<layer>.bias` [networks, out]."""

    def __post_init__(self) -> None:
        found = {key: tuple(tensor.shape) for key, tensor in self.weights.items()}
        hidden, features = found.get("encoder.weight", (0, 0, 0))[-2:]
        narrow = found.get("attention_hidden.bias", (0,))[-1]
        for outputs in {network.outputs for network in self.networks}:
            sizes = (hidden, features), (narrow, hidden), (outputs, narrow), (outputs, hidden)
            expected: dict[str, tuple[int, ...]] = {}
            for layer, size in zip(LAYERS, sizes, strict=True):
                expected[f"{layer}.weight"] = (len(self.networks), *size)
                expected[f"{layer}.bias"] = (len(self.networks), size[0])
            if found != expected:
                raise InputError(f"the scorers' weights have the shapes {found}, not {expected}; make them again")

    @classmethod
    def join(cls, stacks: Sequence["Stack"]) -> "Stack":
        if len(stacks) == 1:
            return stacks[0]
        weights = {key: torch.cat([stack.weights[key] for stack in stacks]) for key in stacks[0].weights}
        return cls(tuple(network for stack in stacks for network in stack.networks), weights)

    @property
    def feature_dim(self) -> int:
        return self.weights["encoder.weight"].shape[2]

    @property
    def shape(self) -> tuple[torch.Size, ...]:
        """Equal for stacks that can be joined."""
        return tuple(self.weights[f"{layer}.weight"].shape[1:] for layer in LAYERS)

    def to(self, device: torch.device) -> "Stack":
        return Stack(self.networks, {key: tensor.to(device) for key, tensor in self.weights.items()})

    def only(self, number: int) -> "Stack":
        part = slice(number, number + 1)
        return Stack(self.networks[part], {key: tensor[part] for key, tensor in self.weights.items()})

    def read_forwards(self) -> "Stack":
        """Where a target's score would be the probability of its low class, it becomes that of the high one."""
        if not any(target.reads_backwards for network in self.networks for target in network.targets):
            return self
        orders = [_outputs_in_order(network, network.targets, forwards=True) for network in self.networks]
        return self._with_outputs(tuple(network.read_forwards() for network in self.networks), orders)

    def of_targets(self, targets: Sequence[Target], notes: dict[str, ScoreNote]) -> "Stack":
        """Its one network, with only these targets and these notes."""
        (network,) = self.networks
        kept = network.model_copy(update={"targets": tuple(targets), "notes": notes})
        return self._with_outputs((kept,), [_outputs_in_order(network, targets, forwards=False)])

    def _with_outputs(self, networks: tuple[Network, ...], orders: list[list[int]]) -> "Stack":
        rows = torch.arange(len(orders))[:, None], torch.tensor(orders)
        by_output = [f"{layer}.{part}" for layer in ("attention", "head") for part in ("weight", "bias")]
        return Stack(networks, self.weights | {key: self.weights[key][rows] for key in by_output})

    def tile_outputs(self, tiles: Tensor) -> Tensor:
        """[tiles, features] -> [networks, outputs, tiles]: each tile as a bag of its own."""
        columns = [
            torch.cat([self._layer("head", part, hidden) for part, hidden in self._hidden(block)])
            for block in tiles.split(_BLOCK_TILES)
        ]
        return torch.cat(columns, dim=2)

    def tile_outputs_and_attention(self, tiles: Tensor) -> Tensor:
        """[2, networks, outputs, tiles]: each tile's outputs, then its attention before the softmax over a bag."""
        columns = [
            torch.cat([self._outputs_and_raw_attention(part, hidden) for part, hidden in self._hidden(block)], dim=1)
            for block in tiles.split(_BLOCK_TILES)
        ]
        return torch.cat(columns, dim=3)

    def attend(self, tiles: Tensor) -> Tensor:
        """One bag -> [2, networks, outputs, tiles]: each tile's outputs, then its attention, which sums to 1."""
        outputs, raw = self.tile_outputs_and_attention(tiles)
        attention = torch.stack([_attention(row, network) for row, network in zip(raw, self.networks, strict=True)])
        return torch.stack([outputs, attention])

    def _hidden(self, tiles: Tensor) -> Iterator[tuple[slice, Tensor]]:
        weight, bias = self.weights["encoder.weight"], self.weights["encoder.bias"]
        step = max(1, _BLOCK_UNITS // weight.shape[1])
        for start in range(0, len(weight), step):
            part = slice(start, start + step)
            hidden = dense(tiles, weight[part].flatten(0, 1), bias[part].flatten()).relu_().T
            yield part, hidden.unflatten(0, (-1, weight.shape[1]))

    def _layer(self, name: str, part: slice, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.weights[f"{name}.bias"][part, :, None], self.weights[f"{name}.weight"][part], inputs)

    def _outputs_and_raw_attention(self, part: slice, hidden: Tensor) -> Tensor:
        raw = self._layer("attention", part, self._layer("attention_hidden", part, hidden).tanh())
        return torch.stack([self._layer("head", part, hidden), raw])


def _outputs_in_order(network: Network, targets: Sequence[Target], *, forwards: bool) -> list[int]:
    starts = accumulate((target.outputs for target in network.targets), initial=0)
    start_of = dict(zip(network.targets, starts, strict=False))
    order: list[int] = []
    for target in targets:
        own = range(start_of[target], start_of[target] + target.outputs)
        order += reversed(own) if forwards and target.reads_backwards else own
    return order


def _attention(raw: Tensor, network: Network) -> Tensor:
    if network.gate:
        # The best tile always stays, so that a bag of one tile, or of equal ones, still has a score.
        kept = (raw > raw.quantile(network.gate, dim=1, keepdim=True)) | (raw == raw.amax(dim=1, keepdim=True))
        raw = raw.masked_fill(~kept, -torch.inf)
    return (raw / network.temperature).softmax(dim=1)
