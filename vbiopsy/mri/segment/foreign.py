"""What MONAI bundles and nnU-Net results share: pickled weights, and channels known only by name."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.learn.weights import read_torch_file
from vbiopsy.mri.grid import Orientation
from vbiopsy.mri.segment.settings import Channel, SegmentationSettings
from vbiopsy.mri.study import Study

MAX_WORKING_VOXELS = 2**28
"""In a study once it is resampled for a network, and in one patch."""

_BOOKKEEPING = (
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
    *("numpy.dtype", "numpy.ndarray", "pathlib.PosixPath", "pathlib.WindowsPath"),
)
_CHANNEL_WORDS: dict[Channel, str] = {
    "sub": r"sub|subtraction|subtracted",
    "pre": r"pre|precontrast",
    "post2": r"post(contrast| contrast)? 2|second|2 nd",
    "post1": r"post(contrast| contrast)? 1|first|1 st",
    "last": r"last|late|delayed",
    "post": r"(post|postcontrast|early)(?!.*\d)",
}


class _Skipped:
    """Stands in for the training logs and paths that checkpoints hold beside the weights."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def read_checkpoint(path: Path) -> dict[str, Any]:
    """The tensors and plain values of a `torch.save` file. Nothing that the file names is imported or called."""
    with torch.serialization.safe_globals([(_Skipped, name) for name in _BOOKKEEPING]):
        checkpoint = read_torch_file(path, "copy it again, or save the network's state_dict() alone")
    if not isinstance(checkpoint, dict):
        raise InputError(f"{path} holds no named weights; save the network's state_dict()")
    return checkpoint


def plain_names(weights: dict[str, Any]) -> dict[str, Any]:
    """Without the prefixes that DistributedDataParallel and torch.compile add."""
    return {re.sub(r"^(module\.|_orig_mod\.)+", "", str(name)): tensor for name, tensor in weights.items()}


def input_channels(names: Sequence[str], settings: SegmentationSettings) -> tuple[Channel, ...]:
    if settings.channels is not None:
        if len(settings.channels) != len(names):
            raise InputError(
                f"segmentation.channels lists {len(settings.channels)} channels, and the segmenter takes "
                f"{len(names)} ({some_of(names)}); list one for each"
            )
        return settings.channels
    found = tuple(channel for name in names for channel in _channel_called(name))
    if len(names) == 1 and not found:
        return ("post1",)  # as MAMA-MIA's model takes
    if len(set(found)) != len(names):
        raise InputError(
            f"the segmenter's input channels ({some_of(names)}) do not say which phases they are; "
            "set segmentation.channels, as in [pre, post1]"
        )
    return found


def _channel_called(name: str) -> list[Channel]:
    words = " ".join(re.findall(r"[a-z]+|\d+", name.lower()))
    return [channel for channel, pattern in _CHANNEL_WORDS.items() if re.search(rf"\b({pattern})\b", words)][:1]


def channel_voxels(study: Study, channel: Channel) -> np.ndarray:
    if channel == "sub":
        return channel_voxels(study, "post") - channel_voxels(study, "pre")
    index = {"pre": 0, "post": study.post_index, "post1": 1, "post2": 2, "last": -1}[channel]
    if index >= len(study.voxels):
        raise InputError(f"the segmenter needs {channel}, and the study has {len(study.voxels)} phases; add that phase")
    return study.voxels[index].astype(np.float32)


def turned_back(voxels: np.ndarray, orientation: Orientation) -> np.ndarray:
    """A view with the axes that `orientation` starts from."""
    return np.flip(voxels, orientation.flips).transpose(np.argsort(orientation.order))


def tumor_channel(names: Sequence[str]) -> int:
    """Which of a network's outputs is the tumor."""
    foreground = [index for index, name in enumerate(names) if name.lower() != "background"]
    if len(foreground) > 1:
        foreground = [i for i in foreground if re.search("tumou?r|lesion|cancer|carcinoma", names[i], re.IGNORECASE)]
    if len(foreground) != 1:
        raise InputError(
            f"which of the segmenter's outputs ({some_of(names)}) is the tumor? Name just that one `tumor`"
        )
    return foreground[0]


def tumor_confidence(logits: torch.Tensor, tumor: int, *, exclusive: bool) -> np.ndarray:
    """The tumor's probability where it wins, else zero. Classes that are not `exclusive` each have a sigmoid."""
    probabilities = logits.softmax(dim=0) if exclusive else logits.sigmoid()
    rival = probabilities.amax(dim=0) if exclusive else 0.5
    return (probabilities[tumor] * (probabilities[tumor] >= rival)).numpy()


def require_workable(shape: Sequence[float] | np.ndarray, what: str) -> None:
    if not 1 <= np.prod(shape, dtype=float) <= MAX_WORKING_VOXELS:
        size = " × ".join(f"{length:.0f}" for length in shape)
        raise InputError(
            f"{what} would have {size} voxels, and the limit is {MAX_WORKING_VOXELS:,}; check its settings"
        )
