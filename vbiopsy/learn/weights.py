"""Reading and writing networks' weights. Loading a file never runs its code."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import atomic_file

Network = TypeVar("Network", bound=nn.Module)
COPY_AGAIN = "copy or make it again"


def write_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    # Copies, since safetensors refuses tensors that share memory.
    plain = {name: each.detach().cpu().clone(memory_format=torch.contiguous_format) for name, each in tensors.items()}
    with atomic_file(path) as temporary:
        temporary.write_bytes(save(plain, metadata))  # Not save_file, whose files only their owner may read.


def read_tensors(path: Path) -> dict[str, Tensor]:
    return read_with_metadata(path, COPY_AGAIN)[0]


def read_with_metadata(path: Path, remedy: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} cannot be read, and may be cut short ({error})", remedy) from error


def read_torch_file(path: Path, remedy: str, *, mmap: bool = False) -> Any:
    """The tensors and plain values of someone else's `torch.save`. Nothing that the file names is imported or run."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
    except (OSError, RuntimeError, EOFError, LookupError, ValueError, pickle.UnpicklingError) as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        if named:
            cause = f"holds more than plain tensors: pickled code ({named[1]}), which is never run"
        else:
            cause = "is damaged or cut short, or holds more than plain tensors"
        raise InputError(f"{path} {cause}", remedy) from error


def tensors_under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Those of one part of a network, by their names within it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def require_fit(tensors: Mapping[str, Tensor], expected: Mapping[str, Tensor], path: Path) -> None:
    """The same names and shapes as the network that is described beside the file."""
    found, wanted = ({name: each.shape for name, each in own.items()} for own in (tensors, expected))
    odd = sorted(name for name in found | wanted if found.get(name) != wanted.get(name))
    if odd:
        raise InputError(f"{path} does not fit the network described beside it ({some_of(odd, 3)}); {COPY_AGAIN}")


def with_stored_weights(network: Network, path: Path) -> Network:
    """The network, which may be on the meta device, frozen and with the file's tensors as its own."""
    tensors = read_tensors(path)
    require_fit(tensors, network.state_dict(), path)
    network.load_state_dict(tensors, assign=True)
    return network.requires_grad_(False)
