"""Where torch runs, and in which precision."""

import os
from contextlib import AbstractContextManager
from functools import cache

import torch

from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import announce

_CHOICES = "use auto, cpu, cuda or cuda:N"
HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
"""With kernels that are worth calling directly."""


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA where torch can compute on it, and else the CPU."""
    if name == "auto":
        return _automatic_device()
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"there is no device {name!r}; {_CHOICES}") from error
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"vbiopsy does not run on the device {name!r}; {_CHOICES}")
    fault = _cuda_fault(device.index) if device.type == "cuda" else ""
    if fault:
        raise InputError(f"the device {name!r} is not available here ({fault}); {_CHOICES}")
    return device


@cache
def _automatic_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    fault = _cuda_fault(None)
    if fault:
        announce(f"Using the CPU, since this build of torch cannot compute on the GPU ({fault}).")
        return torch.device("cpu")
    return torch.device("cuda")


def _cuda_fault(index: int | None) -> str:
    """Torch calls a card available even if it was built without kernels for it, so one kernel is tried."""
    if index is None and "LOCAL_RANK" in os.environ:  # under torchrun, each process keeps off the others' cards
        index = int(os.environ["LOCAL_RANK"]) % max(1, torch.cuda.device_count())
    try:
        torch.ones(1, device="cuda" if index is None else f"cuda:{index}").add(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return ""


def has_bfloat16(device: torch.device) -> bool:
    """Natively. Older GPUs only emulate it, slowly, and cuDNN has no such convolutions for them."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN is asked too, since ONEDNN_MAX_CPU_ISA can take away what the processor has.
    return (
        device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def half_precision(device: torch.device) -> torch.dtype:
    """For drawing: the 16-bit type that this device computes natively, or float32 where it has none."""
    return torch.float16 if device.type == "cuda" else training_precision(device)


def training_precision(device: torch.device, half: bool = True) -> torch.dtype:
    """bfloat16 if that is wanted and native. float16 would lose small gradients, unless the loss were scaled."""
    return torch.bfloat16 if half and has_bfloat16(device) else torch.float32


def mixed_precision(device: torch.device, half: bool = True) -> torch.autocast:
    """Computing in `training_precision`."""
    return torch.autocast(device.type, torch.bfloat16, enabled=training_precision(device, half) == torch.bfloat16)


def in_float32_on_cpu(x: torch.Tensor) -> bool:
    """Whether a layer that is given `x` would compute so."""
    return x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def repeatable() -> AbstractContextManager[None]:
    """By default cuDNN may choose algorithms whose sums have no fixed order."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True)


def full_precision() -> AbstractContextManager[None]:
    """By default cuDNN rounds float32 convolutions to 10 bits."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
