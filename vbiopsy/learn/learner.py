"""A short, resumable training loop for networks that train beside the generator: encoders and stain normalizers."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.learn.checkpoint import restore_checkpoint, stored_identity, write_checkpoint
from vbiopsy.learn.steps import set_rates

Built = TypeVar("Built")


@dataclass(frozen=True)
class Resume:
    """Where a training keeps its state, from which a repeated call goes on."""

    checkpoint: Path
    identity: object
    """JSON that changes when the tiles, or any network that was handed in, do."""
    every_steps: int = 200

    def file_for(self, identity: str) -> Path:
        """Where `checkpoint` is another training's, as after a change of the steps, this one gets a file beside it."""
        beside = self.checkpoint.with_stem(f"{self.checkpoint.stem}-{identity[:16]}")
        taken = self.checkpoint.exists() and stored_identity(self.checkpoint) != identity
        return beside if taken or beside.exists() else self.checkpoint


class Learner(nn.Module, ABC):
    """The networks that learn and their optimizers. All state is in these two, so that a checkpoint is complete."""

    optimizers: tuple[torch.optim.Optimizer, ...]
    history: Tensor

    def __init__(self, losses: Sequence[str], steps: int) -> None:
        super().__init__()
        self.losses = list(losses)
        self.register_buffer("history", torch.zeros(steps, len(losses)))

    @abstractmethod
    def step(self, step: int, rng: np.random.Generator) -> Sequence[Tensor]:
        """Update the networks once, and give the value of each of `losses`."""

    def learn(
        self, title: str, settings: object, seed: int, resume: Resume | None, *, half: bool = False
    ) -> pd.DataFrame:
        """Take the steps that remain, and give the losses at each. Random draws are keyed by the seed and the step."""
        steps, done = len(self.history), 0
        identity = hashlib.sha256(json.dumps([resume and resume.identity, settings, seed]).encode()).hexdigest()
        if resume:
            resume = replace(resume, checkpoint=resume.file_for(identity))
        if resume and resume.checkpoint.exists():
            done = restore_checkpoint(resume.checkpoint, self, self.optimizers, identity)
        for step in track(range(done, steps), title):
            # Full rates for half of the steps, then a straight fall to zero.
            set_rates(self.optimizers, min(1, 2 * (1 - step / steps)))
            with torch.autocast(self.history.device.type, torch.bfloat16, enabled=half):
                losses = self.step(step, np.random.default_rng([seed, step]))
            self.history[step] = torch.stack([loss.detach().float() for loss in losses])
            if not self.history[step].isfinite().all():
                raise InputError(f"training diverged at step {step + 1}; repeat it with a lower rate or another seed")
            if resume and ((step + 1) % resume.every_steps == 0 or step + 1 == steps):
                write_checkpoint(resume.checkpoint, self, self.optimizers, step + 1, identity)
        return pd.DataFrame(self.history.cpu().numpy(), pd.RangeIndex(1, steps + 1, name="step"), self.losses)


def seeded(build: Callable[[], Built], seed: int) -> Built:
    """Layers draw their first weights from the global generator, which this leaves as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()
