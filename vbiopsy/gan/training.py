"""The training loop.

Every random draw is keyed by the seed, the step and the tile. So on a CPU a resumed run equals an unbroken one, and it
does not matter over how many passes and processes a batch is split.
"""

import copy
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.gan.crew import ALONE, Crew
from vbiopsy.gan.descent import accumulate, plan_parts, update
from vbiopsy.gan.draws import Draws
from vbiopsy.gan.feed import Feed, Stream, keyed_rng
from vbiopsy.gan.health import find_symptom, measure_tiles
from vbiopsy.gan.logbook import Logbook
from vbiopsy.gan.recipe import Batch, Losses, Recipe
from vbiopsy.gan.settings import GeneratorTraining
from vbiopsy.gan.sheets import paired_sheet
from vbiopsy.gan.supply import Source, TileSupply
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.learn.checkpoint import Checkpoint, write_checkpoint
from vbiopsy.learn.pixels import as_images, to_uint8
from vbiopsy.learn.steps import follow

SHEET_TILES, SHEET_COLUMNS = 30, 10
AVERAGE_RAMP = 0.05
MEAN_STYLE_RATE = 0.002
FINE_TUNING_RATE = 0.25
FINE_TUNING_RAMP_STEPS = 100
FIRST_LOSS_SCALE = 2.0**10


class Diverged(InputError):
    """The last good checkpoint is still there."""


@dataclass
class Training:
    recipe: Recipe
    extractor: nn.Module | None
    """Empty for a recipe that needs no features."""
    sources: Sequence[Source]
    settings: GeneratorTraining
    seed: int
    device: torch.device
    crew: Crew = ALONE
    normalize: Callable[[np.ndarray], np.ndarray] = np.asarray
    """The feature space's stain normalization of one tile."""
    fine_tuning: bool = False
    logbook: Logbook = field(default_factory=Logbook)
    show: Callable[[Logbook], object] = lambda _: None
    """Called in the first process whenever the progress folder has changed."""

    def __post_init__(self) -> None:
        recipe, settings = self.recipe.to(self.device), self.settings
        if self.extractor is not None:
            self.extractor.to(self.device)
        self._parts = plan_parts(settings.batch, settings.micro_batch, recipe.group, self.crew)
        self._supply = TileSupply(self.sources, recipe.generator.resolution, settings.stain_variation, self.normalize)
        self._average = copy.deepcopy(recipe.generator).requires_grad_(False)
        self._networks = nn.ModuleDict({"recipe": recipe, "average": self._average})
        scaled = recipe.generator.precision == torch.float16
        recipe.scaler = torch.amp.GradScaler(self.device.type, FIRST_LOSS_SCALE, enabled=scaled)

    def run(self, checkpoint: Path, progress: Path, identity: str) -> TileGenerator:
        """Train, or go on from a checkpoint of this `identity`, and give the averaged generator.

        Losses and sample sheets go to the folder `progress`. Only the first process reads or writes a path.
        """
        recipe, settings, crew = self.recipe, self.settings, self.crew
        self._checkpoint, self._progress, self._identity = checkpoint, progress, identity
        crew.require_same(identity, "tiles, extractor, seed or settings")
        self._saved_step = done = self._resume()

        feed = Feed(self._supply, self._embed, settings, recipe.reuse, self.seed, crew, self.device)
        batches = feed.batches(range(done, settings.steps), self._parts)
        recent: list[Losses] = []
        for step, parts in batches if crew.rank else track(batches, "Training the generator", settings.steps - done):
            if step == 0:
                with self._precision():
                    recipe.calibrate(feed.calibration(parts[0].pool))
            recent.append(self._step(step, parts))
            if (step + 1) % settings.checkpoint_steps == 0 or step + 1 == settings.steps:
                self._check(step + 1, recent)
                recent.clear()
        self._average.precision = None
        return self._average.cpu().eval()

    def _resume(self) -> int:
        path, batch = self._checkpoint, self.settings.batch
        if not self.crew.first(path.exists):
            return 0
        stored = self.crew.first(partial(Checkpoint.read, path, self._identity, self.settings.steps, batch))
        stored.restore(self._networks, self.recipe.optimizers)
        self.logbook.rows, self.logbook.unreadable, scaler = json.loads(stored.notes)
        if scaler:
            self.recipe.scaler.load_state_dict(scaler)
        self.crew.first(self._publish)
        return stored.step

    def _step(self, step: int, parts: list[Batch]) -> Losses:
        recipe, settings, losses = self.recipe, self.settings, Losses()
        rate = generator_rate = settings.learning_rate
        if self.fine_tuning:  # The discriminator is new, and its first opinions are worth nothing.
            ramp_steps = min(FINE_TUNING_RAMP_STEPS, settings.steps / 10)
            generator_rate *= FINE_TUNING_RATE * min(1, (step + 1) / ramp_steps)
        for number, phase in enumerate(recipe.phases(step)):
            pairs = zip(parts, self._draws(Stream.STEP, step, number), strict=True)
            passes = [partial(phase, part, step, step / settings.steps, draws) for part, draws in pairs]
            with self._precision():
                losses |= accumulate(recipe, passes, self.crew)
            update(recipe, rate, generator_rate)
        if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
            self._stop(step + 1, f"{broken[0]} is {losses[broken[0]]}")
        recipe.conclude(step, losses)
        self._follow(step, parts)
        return losses

    @torch.no_grad()
    def _follow(self, step: int, parts: list[Batch]) -> None:
        """Move the averaged generator towards the one in training."""
        live, size = self.recipe.generator, self.settings.batch
        pairs = zip(parts, self._draws(Stream.STYLES, step), strict=True)
        inputs = torch.cat([self.recipe.inputs(part.features, draws) for part, draws in pairs])
        style = live.styles(inputs)[:, 0].mean(0)
        self.crew.average([style])
        live.mean_style.lerp_(style, max(1 / (step + 1), MEAN_STYLE_RATE))
        half_life = min(self.recipe.average_images, AVERAGE_RAMP * (step + 1) * size)
        follow(self._average, live, 1 - 0.5 ** (size / half_life))
        for kept_buffer, buffer in zip(self._average.buffers(), live.buffers(), strict=True):
            kept_buffer.copy_(buffer)

    def _check(self, done: int, recent: list[Losses]) -> None:
        """Write a checkpoint only if the training looks sound, and stop if it has not for too long."""
        logbook, patience = self.logbook, self.settings.patience
        if not all(tensor.isfinite().all() for tensor in self._networks.state_dict().values()):
            self._stop(done, "some weights are not finite")
        tiles = self.crew.first(self._measure)
        logbook.rows.append({"images": done * self.settings.batch, **pd.DataFrame(recent).mean().to_dict(), **tiles})
        for found in self.crew.gather(list(self._supply.unreadable.values())):
            logbook.unreadable = sorted({*logbook.unreadable, *found})
        judged = patience and (self.fine_tuning or done > patience)  # A new generator looks wrong at first.
        logbook.symptom = find_symptom(logbook.rows) if judged else ""
        if not logbook.symptom:
            notes = json.dumps([logbook.rows, logbook.unreadable, self.recipe.scaler.state_dict()])
            state = self._networks, self.recipe.optimizers, done
            self.crew.first(partial(write_checkpoint, self._checkpoint, *state, self._identity, notes))
            self._saved_step = done
        self.crew.first(self._publish)
        # Counted from the first check that failed, so that one odd moment never ends a training.
        if logbook.symptom and done - self._saved_step - self.settings.checkpoint_steps >= patience:
            self._stop(done, logbook.symptom)

    def _stop(self, done: int, symptom: str) -> NoReturn:
        saved = [row for row in self.logbook.rows if row["images"] <= self._saved_step * self.settings.batch]
        lower = f"a lower --learning-rate (it was {self.settings.learning_rate:g})"
        remedy = (
            f"the last good checkpoint, of step {self._saved_step:,}, is kept: repeat the command with {lower}"
            if saved and not find_symptom(saved)
            else f"there is no good checkpoint: train into a new folder with {lower} or a larger --batch"
        )
        self.logbook.stopped = f"training diverged at step {done:,}: {symptom}; {remedy}"
        if self.crew.rank == 0 and self.logbook.rows:
            self.show(self.logbook)
        raise Diverged(self.logbook.stopped)

    def _measure(self) -> dict[str, float]:
        return measure_tiles(self._draw_sample(self.recipe.generator), as_images(self._sample[0], self.device))

    def _publish(self) -> None:
        sheet = paired_sheet(self._sample[0], to_uint8(self._draw_sample(self._average)), SHEET_COLUMNS)
        self.logbook.write(self._progress, sheet)
        self.show(self.logbook)

    @cached_property
    def _sample(self) -> tuple[np.ndarray, Tensor]:
        """The real tiles of every sheet, and the generator's inputs for them."""
        picks = self._supply.pick(SHEET_TILES, keyed_rng(self.seed, Stream.SHEET))
        tiles, draws = self._supply.read(picks), Draws.seeded((pick.seed for pick in picks), self.device)
        return tiles, self.recipe.inputs(self._embed(tiles), draws)

    @torch.no_grad()
    def _draw_sample(self, generator: TileGenerator) -> Tensor:
        return torch.cat([generator(inputs) for inputs in self._sample[1].split(self._pass_tiles)])

    @torch.no_grad()
    def _embed(self, tiles: np.ndarray) -> Tensor:
        if self.extractor is None:
            return torch.zeros(len(tiles), 1, device=self.device)
        passes = np.split(tiles, range(self._pass_tiles, len(tiles), self._pass_tiles))
        with self._precision():
            return torch.cat([self.extractor(as_images(part, self.device)) for part in passes]).float().contiguous()

    @property
    def _pass_tiles(self) -> int:
        return self.settings.batch // (len(self._parts) * self.crew.size)

    def _draws(self, stream: Stream, *keys: int) -> list[Draws]:
        seeds = keyed_rng(self.seed, stream, *keys).integers(2**63, size=self.settings.batch)
        return [Draws.seeded(seeds[part], self.device) for part in self._parts]

    def _precision(self) -> torch.autocast:
        """In float16 frozen networks stay in float32, as published: their gradients could underflow."""
        half = self.recipe.generator.precision == torch.bfloat16
        return torch.autocast(self.device.type, torch.bfloat16, enabled=half)
