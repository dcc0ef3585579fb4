"""The training loop. Every random draw is keyed by the seed and the step, so a resumed run equals an unbroken one."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file
from vbiopsy.core.progress import track
from vbiopsy.gan.checkpoint import restore_checkpoint, write_checkpoint
from vbiopsy.gan.crops import TileSource, draw_tiles
from vbiopsy.gan.generator import Generator, to_uint8
from vbiopsy.gan.recipe import Batch, Losses, Recipe
from vbiopsy.gan.settings import GeneratorTraining
from vbiopsy.gan.sheets import paired_sheet

HISTORY_FILE = "history.csv"
SHEET_TILES, SHEET_COLUMNS = 30, 10
AVERAGE_RAMP = 0.05
POOL, ORDER, STEP, SHEET = range(4)
"""Independent random streams."""


@dataclass(frozen=True)
class Pool:
    """Crops that are embedded together, then trained on `recipe.reuse` times."""

    tiles: Tensor
    features: Tensor

    def batch(self, rows: Tensor) -> Batch:
        device = self.features.device
        return Batch(_images(self.tiles[rows], device), self.features[rows], self.features, rows.to(device))


@dataclass(frozen=True)
class Training:
    recipe: Recipe
    extractor: nn.Module
    sources: Sequence[TileSource]
    settings: GeneratorTraining
    seed: int
    device: torch.device

    def run(self, checkpoint: Path, progress: Path, identity: str) -> Generator:
        """Train, or go on from a checkpoint of this `identity`, and give the averaged generator.

        Losses and sample sheets go to the folder `progress`.
        """
        recipe, settings = self.recipe.to(self.device), self.settings
        self.extractor.to(self.device)
        average = copy.deepcopy(recipe.generator).requires_grad_(False)
        networks = nn.ModuleDict({"recipe": recipe, "average": average})
        done = restore_checkpoint(checkpoint, networks, recipe.optimizers, identity) if checkpoint.exists() else 0
        steps = math.ceil(settings.images / settings.batch)
        if done > steps:
            raise InputError(
                f"{checkpoint} has been trained on {done * settings.batch:,} tiles, more than the "
                f"{settings.images:,} asked for; ask for at least as many, or choose another folder"
            )
        recent: list[Losses] = []
        for step, batch in track(self._batches(done, steps), "Training the generator", steps - done):
            with self._precision():
                if step == 0:
                    recipe.calibrate(batch)
                rng = torch.Generator().manual_seed(int(self._rng(STEP, step).integers(2**63)))
                recent.append(recipe.step(batch, step, step / steps, rng))
            if not all(map(math.isfinite, recent[-1].values())):
                raise InputError(
                    f"training diverged at step {step + 1} ({recent[-1]}); "
                    "train into a new folder with another seed, a larger batch or without half precision"
                )
            self._follow(average, batch, step)
            if (step + 1) % math.ceil(settings.checkpoint_images / settings.batch) == 0 or step + 1 == steps:
                self._report(progress, average, (step + 1) * settings.batch, recent)
                write_checkpoint(checkpoint, networks, recipe.optimizers, step + 1, identity)
                recent.clear()
        average.precision = None
        return average.cpu().eval()

    def _rng(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *keys])

    @contextmanager
    def _precision(self) -> Iterator[None]:
        half = self.recipe.generator.precision == torch.bfloat16
        # On the CPU, fused attention's backward pass is several times slower than the plain one.
        attention = sdpa_kernel(SDPBackend.MATH) if self.device.type == "cpu" else nullcontext()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=half), attention:
            yield

    def _batches(self, first: int, end: int) -> Iterator[tuple[int, Batch]]:
        size, reuse = self.settings.batch, self.recipe.reuse
        pass_steps = math.ceil(self.settings.pool / size)
        for step in range(first, end):
            epoch, position = divmod(step, pass_steps)
            if step == first or (position == 0 and epoch % reuse == 0):
                pool = self._pool(pass_steps * size, self._rng(POOL, epoch // reuse))
            order = self._rng(ORDER, epoch).permutation(pass_steps * size)
            yield step, pool.batch(torch.from_numpy(order[position * size : (position + 1) * size]))

    def _pool(self, count: int, rng: np.random.Generator) -> Pool:
        tile_px = self.recipe.generator.resolution
        tiles = torch.from_numpy(draw_tiles(self.sources, count, tile_px, rng, self.settings.stain_variation))
        with torch.no_grad(), self._precision():
            features = [self.extractor(_images(part, self.device)) for part in tiles.split(self.settings.batch)]
        return Pool(tiles, torch.cat(features).float())

    @torch.no_grad()
    def _follow(self, average: Generator, batch: Batch, step: int) -> None:
        """Move the averaged generator towards the one in training."""
        live, size = self.recipe.generator, self.settings.batch
        half_life = min(self.recipe.average_images, AVERAGE_RAMP * (step + 1) * size)
        live.mean_style.lerp_(live.styles(batch.features)[:, 0].mean(0), max(1 / (step + 1), 0.002))
        for kept, current in zip(average.parameters(), live.parameters(), strict=True):
            kept.lerp_(current, 1 - 0.5 ** (size / half_life))
        for kept_buffer, buffer in zip(average.buffers(), live.buffers(), strict=True):
            kept_buffer.copy_(buffer)

    def _report(self, folder: Path, average: Generator, images: int, recent: list[Losses]) -> None:
        sample = self._pool(SHEET_TILES, self._rng(SHEET))
        drawn = np.concatenate([to_uint8(average(part)) for part in sample.features.split(self.settings.batch)])
        with atomic_file(_sheet_path(folder, images)) as temporary:
            Image.fromarray(paired_sheet(sample.tiles.numpy(), drawn, SHEET_COLUMNS)).save(temporary, quality=90)
        row = pd.DataFrame(recent).mean().to_frame().T.assign(images=images)
        earlier = pd.read_csv(folder / HISTORY_FILE) if (folder / HISTORY_FILE).exists() else row
        history = pd.concat([earlier[earlier["images"] < images], row]).set_index("images")
        with atomic_file(folder / HISTORY_FILE) as temporary:
            history.to_csv(temporary, float_format="%.5g")


def latest_sheet(progress: Path) -> Path:
    return _sheet_path(progress, pd.read_csv(progress / HISTORY_FILE)["images"].max())


def _sheet_path(progress: Path, images: int) -> Path:
    return progress / f"sheet-{images:09d}.jpg"


def _images(tiles: Tensor, device: torch.device) -> Tensor:
    return tiles.to(device).permute(0, 3, 1, 2) / 127.5 - 1
