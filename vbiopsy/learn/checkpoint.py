"""A training's whole state in one safetensors file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file

VERSION = "2"


@dataclass(frozen=True)
class Checkpoint:
    step: int
    """The number of steps done."""
    tensors: dict[str, Tensor]
    notes: str
    """Whatever else the trainer has to remember."""

    @classmethod
    def read(cls, path: Path, identity: str) -> "Checkpoint":
        try:
            with safe_open(path, "pt") as file:
                metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError) as error:
            raise InputError(f"{path} cannot be read ({error}); delete it to train from the start") from error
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
        return cls(int(metadata["step"]), tensors, metadata["notes"])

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
        return {name.removeprefix(prefix): value for name, value in self.tensors.items() if name.startswith(prefix)}


def stored_identity(path: Path) -> str | None:
    """Which training a checkpoint is of; None if it cannot be read."""
    try:
        with safe_open(path, "pt") as file:
            return (file.metadata() or {}).get("identity")
    except (OSError, SafetensorError):
        return None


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
    with atomic_file(path) as temporary:
        temporary.write_bytes(save({name: value.contiguous() for name, value in tensors.items()}, metadata))


def restore_checkpoint(
    path: Path, networks: nn.Module, optimizers: Sequence[torch.optim.Optimizer], identity: str
) -> int:
    """Put the stored state into the networks and optimizers, and give the number of steps done."""
    stored = Checkpoint.read(path, identity)
    stored.restore(networks, optimizers)
    return stored.step
