"""A training's whole state in one safetensors file.

Every training keeps to one policy. Its identity is all that decides a step, apart from the number of steps. Repeating
it goes on from its checkpoint, more steps extend it, and fewer than were done are refused. A checkpoint is never
continued under another identity.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from vbiopsy.core.errors import InputError
from vbiopsy.learn.weights import read_with_metadata, tensors_under, write_tensors

VERSION = "2"


@dataclass(frozen=True)
class Checkpoint:
    step: int
    """The number of steps done."""
    tensors: dict[str, Tensor]
    notes: str
    """Whatever else the trainer has to remember."""

    @classmethod
    def read(cls, path: Path, identity: str, steps: int, tiles_a_step: int | None = None) -> "Checkpoint":
        """For a training of `steps` in all. With `tiles_a_step`, its user counts in tiles."""
        tensors, metadata = read_with_metadata(path, "delete it to train from the start")
        if metadata.get("version") != VERSION:
            raise InputError(
                f"{path} is from a release of vbiopsy that trained differently; "
                "finish the training with that release, or choose another folder"
            )
        if metadata.get("identity") != identity:
            raise InputError(
                f"{path} is from a training with other tiles, extractor, seed or settings; "
                "repeat the first command to resume it, or choose another folder"
            )
        done = int(metadata["step"])
        if done > steps:
            amount = f"on {done * tiles_a_step:,} tiles" if tiles_a_step else f"for {done:,} steps"
            raise InputError(
                f"{path} has been trained {amount}, more than the {steps * (tiles_a_step or 1):,} asked for; "
                "ask for at least as many, or choose another folder"
            )
        return cls(done, tensors, metadata["notes"])

    def restore(self, networks: nn.Module, optimizers: Sequence[torch.optim.Optimizer]) -> None:
        networks.load_state_dict(self._under("networks/"))
        for number, optimizer in enumerate(optimizers):
            state: dict[int, dict[str, Tensor]] = {}
            for key, value in self._under(f"optimizer{number}/").items():
                parameter, name = key.split("/")
                weight = optimizer.param_groups[0]["params"][int(parameter)]
                # Rounding can depend on the layout in memory, so that is restored too.
                restored = torch.empty_like(weight if value.shape == weight.shape else value).copy_(value)
                state.setdefault(int(parameter), {})[name] = restored
            optimizer.load_state_dict({"state": state, "param_groups": optimizer.state_dict()["param_groups"]})

    def _under(self, prefix: str) -> dict[str, Tensor]:
        return tensors_under(prefix, self.tensors)


def write_checkpoint(
    path: Path,
    networks: nn.Module,
    optimizers: Sequence[torch.optim.Optimizer],
    step: int,
    identity: str,
    notes: str = "",
) -> None:
    tensors = {f"networks/{name}": value for name, value in networks.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{number}/{parameter}/{name}": value for name, value in state.items()}
    metadata = {"version": VERSION, "step": str(step), "identity": identity, "notes": notes}
    write_tensors(tensors, path, metadata)
