"""The contents of a StyleGAN snapshot.pkl as inert records: modules, their attributes and their tensors."""

import io
import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import torch

from vbiopsy.gan.unpickle import Global, read_pickle

MAX_MODULES = 1000
_STORAGE_MAGIC = 119547037146038801333356


@dataclass(frozen=True, repr=False, eq=False)
class StoredTensor:
    values: np.ndarray
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def load(self) -> torch.Tensor:
        if self.offset < 0 or not all(
            0 < length <= len(self.values) for length in (*self.shape, math.prod(self.shape))
        ):
            raise ValueError("a tensor does not fit its storage")
        storage = torch.from_numpy(self.values.astype(np.float32))
        return storage.as_strided(self.shape, self.strides, self.offset).contiguous()


@dataclass(frozen=True, repr=False, eq=False)
class Record:
    """A module. The source code that is stored with it has been dropped."""

    state: dict[str, Any]

    def modules(self) -> dict[str, "Record"]:
        """This module, under the empty name, and all below it by their dotted names."""
        found = [("", self)]
        for prefix, record in found:
            children = record.state["_modules"].items()
            found += [(f"{prefix}.{name}".lstrip("."), child) for name, child in children if child is not None]
            if len(found) > MAX_MODULES:
                raise ValueError(f"a network has more than {MAX_MODULES} modules")
        return dict(found)

    def tensors(self) -> Iterator[tuple[str, StoredTensor]]:
        for prefix, record in self.modules().items():
            for name, tensor in {**record.state["_parameters"], **record.state["_buffers"]}.items():
                if tensor is not None:
                    yield f"{prefix}.{name}".lstrip("."), tensor


def read_records(file: BinaryIO) -> Any:
    return read_pickle(file, _allow)


def _allow(name: str) -> Global:
    # The package that holds StyleGAN, and so the start of its names, differs between installs.
    ending = next((ending for ending in _BY_ENDING if f".{name}".endswith(f".{ending}")), "")
    stand_in = _BY_NAME.get(name) or _BY_ENDING.get(ending)
    if stand_in is None:
        raise ValueError(f"it names {name[:100]!r}, which is not part of a snapshot; nothing was run")
    return Global(name, stand_in)


def _storage(data: bytes) -> np.ndarray:
    """Five pickles (magic number, version, platform, storage id, keys), the count of elements, and the elements."""
    file = io.BytesIO(data)
    magic, _, platform, (_, kind, *_), _ = (read_pickle(file, _allow_in_storage) for _ in range(5))
    if magic != _STORAGE_MAGIC or platform["little_endian"] is not True or not isinstance(kind, Global):
        raise ValueError("a tensor is not stored as little-endian torch data")
    (count,) = struct.unpack("<q", file.read(8))
    return np.frombuffer(data, "<f4", count, file.tell())


def _allow_in_storage(name: str) -> Global:
    if name != "torch.FloatStorage":
        raise ValueError(f"a tensor names {name[:100]!r}, not torch.FloatStorage; nothing was run")
    return Global(name, _ignore)


def _ignore(*_: object) -> None:
    return None


_BY_ENDING: dict[str, Callable[..., object]] = {
    "torch_utils.persistence._reconstruct_persistent_obj": lambda record: Record(record["state"]),
    "torch_utils.persistence.EasyDict": lambda: {},
    "dnnlib.util.EasyDict": lambda: {},
}
_BY_NAME: dict[str, Callable[..., object]] = {
    "collections.OrderedDict": lambda: {},
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_tensor_v2": lambda *fields: StoredTensor(*fields[:4]),
    "torch.storage._load_from_bytes": _storage,
    "numpy.dtype": _ignore,
    "numpy.ndarray": _ignore,
    **{f"numpy.{core}.multiarray.{name}": _ignore for core in ("core", "_core") for name in ("scalar", "_reconstruct")},
}
