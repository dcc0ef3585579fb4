"""Batches for each step: a pool of tiles is read, embedded, and then trained on `reuse` times."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

from vbiopsy.gan.crew import Crew
from vbiopsy.gan.recipe import Batch
from vbiopsy.gan.settings import GeneratorTraining
from vbiopsy.gan.supply import TileSupply
from vbiopsy.learn.pixels import as_images

CALIBRATION_TILES = 16
GPU_READERS = 8


class Stream(IntEnum):
    POOL, ORDER, STEP, SHEET, STYLES = range(5)


def keyed_rng(seed: int, stream: Stream, *keys: int) -> np.random.Generator:
    return np.random.default_rng([seed, stream, *keys])


@dataclass(frozen=True)
class Feed:
    """A row of the pool always has the same position in its batch, so its pixels stay with the process that read it."""

    supply: TileSupply
    embed: Callable[[np.ndarray], Tensor]
    settings: GeneratorTraining
    reuse: int
    seed: int
    crew: Crew
    device: torch.device

    def batches(self, steps: range, parts: Sequence[slice]) -> Iterator[tuple[int, list[Batch]]]:
        """Each step with this process's parts of its batch. The next pool is read meanwhile."""
        pool_steps, readers = self._pass_steps * self.reuse, 1 if self.device.type == "cpu" else GPU_READERS
        with ThreadPoolExecutor(readers) as threads:

            def read_ahead(step: int) -> Iterator[np.ndarray]:
                picks = self.supply.pick(self._rows.size, keyed_rng(self.seed, Stream.POOL, step // pool_steps))
                own = picks[self.crew.rank :: self.crew.size] if step in steps else []
                size = math.ceil(len(picks) / self.crew.size / readers)
                return threads.map(self.supply.read, [own[start : start + size] for start in range(0, len(own), size)])

            coming = read_ahead(steps.start)
            for step in steps:
                if step == steps.start or step % pool_steps == 0:
                    tiles = np.concatenate(list(coming))
                    coming = read_ahead((step // pool_steps + 1) * pool_steps)
                    pool = self.crew.interleave(self.embed(tiles))
                epoch, position = divmod(step, self._pass_steps)
                rows = keyed_rng(self.seed, Stream.ORDER, epoch).permuted(self._rows, axis=0)[position]
                yield step, [self._batch(tiles[rows[part] // self.crew.size], pool, rows[part]) for part in parts]

    def calibration(self, pool: Tensor) -> Batch:
        """The start of the first pool: the same in every process, however batches are split."""
        picks = self.supply.pick(len(pool), keyed_rng(self.seed, Stream.POOL, 0))[:CALIBRATION_TILES]
        return self._batch(self.supply.read(picks), pool, np.arange(len(picks)))

    @property
    def _pass_steps(self) -> int:
        return math.ceil(self.settings.pool / self.settings.batch)

    @property
    def _rows(self) -> np.ndarray:
        return np.arange(self._pass_steps * self.settings.batch).reshape(self._pass_steps, -1)

    def _batch(self, tiles: np.ndarray, pool: Tensor, rows: np.ndarray) -> Batch:
        index = torch.tensor(rows, device=self.device)
        return Batch(as_images(tiles, self.device), pool[index], pool, index)
