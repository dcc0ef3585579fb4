"""Any number of scorers, of any mix of sizes and kinds, as one model."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vbiopsy.core.errors import InputError
from vbiopsy.learn.weights import read_tensors, write_tensors
from vbiopsy.scoring.stack import Stack
from vbiopsy.scoring.targets import INDEX_FILE, ScorerIndex, read_index


@dataclass(frozen=True)
class BagScores:
    scores: np.ndarray
    """[scores]"""
    attention: np.ndarray
    """[tiles, scores]; each column sums to 1."""
    tile_scores: np.ndarray
    """[tiles, scores]: each tile as a bag of its own."""


class Scorers:
    """Networks of one shape are stacked, so scores come in the order of `names`, not always that of `stacks`."""

    def __init__(self, stacks: Iterable[Stack] = ()) -> None:
        by_shape = defaultdict(list)
        for stack in stacks:
            by_shape[stack.shape].append(stack)
        self.stacks = tuple(Stack.join(group) for group in by_shape.values())
        if len(widths := {stack.feature_dim for stack in self.stacks}) > 1:
            raise InputError(f"the scorers take vectors of different lengths, {sorted(widths)}; use one extractor")
        self.index = ScorerIndex(stacks=tuple(stack.networks for stack in self.stacks))
        self.names = tuple(self.index.meanings)
        self._scored: list[int] = []
        self._softmax_rows: dict[int, list[range]] = defaultdict(list)
        start = 0
        for target in self.index.targets:
            self._scored += [start + output for output in target.scored_outputs]
            if target.classes:
                self._softmax_rows[target.outputs].append(range(start, start + target.outputs))
            start += target.outputs

    def __add__(self, other: "Scorers") -> "Scorers":
        return Scorers(self.stacks + other.stacks)

    def to(self, device: torch.device) -> "Scorers":
        return Scorers(stack.to(device) for stack in self.stacks)

    def only(self, names: Sequence[str]) -> "Scorers":
        """The same networks, giving these scores in this order. Call it last: the other methods give them all again."""
        output_of, chosen = dict(zip(self.names, self._scored, strict=True)), copy.copy(self)
        chosen.names, chosen._scored = tuple(names), [output_of[name] for name in names]
        return chosen

    def read_forwards(self) -> "Scorers":
        return Scorers(stack.read_forwards() for stack in self.stacks)

    def __call__(self, features: Tensor) -> Tensor:
        """[n, features] -> [n, scores], differentiable. Each vector is a bag of one tile, where attention is 1."""
        if not self.stacks:
            return features[:, :0]
        return self._scores(torch.cat([stack.tile_outputs(features).flatten(0, 1) for stack in self.stacks])).T

    @torch.no_grad()
    def score(self, features: np.ndarray) -> np.ndarray:
        return self(self._tensor(features)).cpu().numpy()

    @torch.no_grad()
    def score_bag(self, tiles: np.ndarray) -> BagScores:
        """Pool the tiles [tiles, features] of one slide or patient by attention."""
        if not len(tiles):
            raise InputError("a bag with no tiles has no score; embed at least one tile")
        if not self.stacks:
            return BagScores(np.empty(0, np.float32), *np.empty((2, len(tiles), 0), np.float32))
        features = self._tensor(tiles)
        outputs, attention = torch.cat([stack.attend(features).flatten(1, 2) for stack in self.stacks], dim=1)
        results = self._scores((attention * outputs).sum(dim=1)), attention[self._scored].T, self._scores(outputs).T
        return BagScores(*(result.cpu().numpy() for result in results))

    def _tensor(self, features: np.ndarray) -> Tensor:
        device = self.stacks[0].weights["head.bias"].device if self.stacks else None
        return torch.from_numpy(np.array(features, dtype=np.float32, order="C")).to(device)

    def _scores(self, outputs: Tensor) -> Tensor:
        values = outputs.clone()
        for rows in self._softmax_rows.values():
            targets = torch.tensor(rows, device=outputs.device)
            values[targets] = outputs[targets].softmax(dim=1)
        return values[self._scored]


def save_scorers(scorers: Scorers, folder: Path) -> None:
    for number, stack in enumerate(scorers.stacks):
        write_tensors(stack.weights, _stack_file(folder, number))
    scorers.index.write(folder / INDEX_FILE)


def load_scorers(folder: Path) -> Scorers:
    stacks = read_index(folder).stacks
    return Scorers([Stack(each, read_tensors(_stack_file(folder, number))) for number, each in enumerate(stacks)])


def _stack_file(folder: Path, number: int) -> Path:
    return folder / f"stack-{number}.safetensors"
