"""A training's whole state in one safetensors file."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file

VERSION = "1"


def write_checkpoint(
    path: Path, networks: nn.Module, optimizers: Sequence[torch.optim.Optimizer], step: int, identity: str
) -> None:
    tensors = {f"networks/{name}": value for name, value in networks.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{number}/{parameter}/{name}": value for name, value in state.items()}
    metadata = {"version": VERSION, "step": str(step), "identity": identity}
    with atomic_file(path) as temporary:
        temporary.write_bytes(save({name: value.contiguous() for name, value in tensors.items()}, metadata))


def restore_checkpoint(
    path: Path, networks: nn.Module, optimizers: Sequence[torch.optim.Optimizer], identity: str
) -> int:
    """Put the stored state into the networks and optimizers, and give the number of steps done."""
    try:
        with safe_open(path, "pt") as file:
            metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} cannot be read ({error}); delete it to train from the start") from error
    if (metadata.get("version"), metadata.get("identity")) != (VERSION, identity):
        raise InputError(
            f"{path} is from a training with other tiles, extractor, seed or settings; "
            "repeat the first command to resume it, or choose another folder"
        )
    networks.load_state_dict(_under("networks/", tensors))
    for number, optimizer in enumerate(optimizers):
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in _under(f"optimizer{number}/", tensors).items():
            parameter, name = key.split("/")
            weight = optimizer.param_groups[0]["params"][int(parameter)]
            # Rounding can depend on the layout in memory, so that is restored too.
            restored = torch.empty_like(weight if value.shape == weight.shape else value).copy_(value)
            state.setdefault(int(parameter), {})[name] = restored
        optimizer.load_state_dict({"state": state, "param_groups": optimizer.state_dict()["param_groups"]})
    return int(metadata["step"])


def _under(prefix: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
