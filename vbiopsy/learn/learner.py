"""The resumable training loop of every network that has one kind of step: all but the generator."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from vbiopsy.core.device import mixed_precision, repeatable
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import announce, track
from vbiopsy.learn.checkpoint import Checkpoint, write_checkpoint
from vbiopsy.learn.steps import set_rates


@dataclass(frozen=True)
class Resume:
    """Where a training keeps its state, from which a repeated call goes on.

    Each identity has its own file, so other data or settings start anew and harm nothing. A training that finishes
    removes the files of the others, as its results replace theirs.
    """

    folder: Path
    name: str
    identity: object
    """JSON that changes when the data, or any network that was handed in, do."""
    every_steps: int = 200

    def file_of(self, identity: str) -> Path:
        return self.folder / f"{self.name}-{identity[:16]}.safetensors"

    def other_files(self, identity: str) -> set[Path]:
        return set(self.folder.glob(self.file_of("?" * 16).name)) - {self.file_of(identity)}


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

    def rate(self, step: int) -> float:
        """A share of the optimizers' rates: all for half of the steps, then a straight fall to zero."""
        return min(1, 2 * (1 - step / len(self.history)))

    def learn(
        self, title: str, settings: Mapping[str, object], seed: int, resume: Resume | None, *, half: bool = False
    ) -> pd.DataFrame:
        """Take the steps that remain, and give the losses at each. Random draws are keyed by the seed and the step."""
        steps = len(self.history)
        fixed = {name: value for name, value in settings.items() if name != "steps"}
        identity = hashlib.sha256(json.dumps([resume and resume.identity, fixed, seed]).encode()).hexdigest()
        done = self._restore(resume, identity, title) if resume else 0
        for step in track(range(done, steps), title):
            set_rates(self.optimizers, self.rate(step))
            with torch.enable_grad(), repeatable(), mixed_precision(self.history.device, half):
                losses = self.step(step, np.random.default_rng([seed, step]))
            self.history[step] = torch.stack([loss.detach().float() for loss in losses])
            if not self.history[step].isfinite().all():
                raise InputError(f"training diverged at step {step + 1}; repeat it with a lower rate or another seed")
            if resume and ((step + 1) % resume.every_steps == 0 or step + 1 == steps):
                write_checkpoint(resume.file_of(identity), self, self.optimizers, step + 1, identity)
        for outdated in resume.other_files(identity) if resume else ():
            outdated.unlink()
        return pd.DataFrame(self.history.cpu().numpy(), pd.RangeIndex(1, steps + 1, name="step"), self.losses)

    def _restore(self, resume: Resume, identity: str, title: str) -> int:
        if not resume.file_of(identity).exists():
            if resume.other_files(identity):
                announce(f"{title}: the earlier training here had other data or settings, so this one starts anew.")
            return 0
        stored = Checkpoint.read(resume.file_of(identity), identity, len(self.history))
        self.history[: stored.step] = stored.tensors["networks/history"][: stored.step]
        stored.tensors["networks/history"] = self.history.clone()  # It may have been planned with another length.
        stored.restore(self, self.optimizers)
        return stored.step
