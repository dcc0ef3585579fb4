"""Sliding-window inference."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from monai.inferers import sliding_window_inference

from vbiopsy.core.device import full_precision


@torch.inference_mode()
def window_logits(
    predictor: Callable[[torch.Tensor], torch.Tensor],
    volume: torch.Tensor,
    patch: Sequence[int],
    device: torch.device,
    *,
    overlap: float = 0.5,
    mode: str = "gaussian",
) -> torch.Tensor:
    """[channels, ...] to [classes, ...]. Only one window at a time is on `device`, so any study fits a GPU."""
    with full_precision():
        logits = sliding_window_inference(
            volume[None], patch, 1, predictor, overlap, mode, sw_device=device, device="cpu"
        )
    return cast(torch.Tensor, logits)[0]
