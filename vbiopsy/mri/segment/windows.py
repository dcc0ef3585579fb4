"""Sliding-window inference."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from monai.inferers import sliding_window_inference

Predictor = Callable[[torch.Tensor], torch.Tensor]


@torch.inference_mode()
def window_logits(
    predictor: Predictor,
    volume: torch.Tensor,
    patch: Sequence[int],
    device: torch.device,
    *,
    overlap: float = 0.5,
    mode: str = "gaussian",
) -> torch.Tensor:
    """[channels, ...] to [classes, ...]. Only one window at a time is on `device`, so any study fits a GPU."""
    logits = sliding_window_inference(volume[None], patch, 1, predictor, overlap, mode, sw_device=device, device="cpu")
    return cast(torch.Tensor, logits)[0]


def mirrored(predictor: Predictor, flips: Sequence[tuple[int, ...]]) -> Predictor:
    """The mean of the answers for mirror images. Each entry of `flips` lists spatial axes; `()` is the image itself."""

    def predict(batch: torch.Tensor) -> torch.Tensor:
        dimensions = [[2 + axis for axis in axes] for axes in flips]
        return torch.stack([predictor(batch.flip(flip)).flip(flip) for flip in dimensions]).mean(dim=0)

    return predict
