"""Small fixed tensors that are made once a device. Copying one to a GPU makes the host wait for all earlier work."""

from functools import cache

import torch
from torch import Tensor

Numbers = tuple[float, ...] | tuple[tuple[float, ...], ...]


def constant(values: Numbers, like: Tensor) -> Tensor:
    """With the type and on the device of `like`. It is shared, and must not be changed."""
    return _made(values, like.dtype, like.device)


@cache
def _made(values: Numbers, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device=device)
