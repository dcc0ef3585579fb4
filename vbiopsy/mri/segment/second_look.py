"""An optional second look at what the U-Net marked, which compares each voxel with the likely ones of its study."""

import numpy as np
import torch
from torch import Tensor, nn

from vbiopsy.mri.segment.clues import COUNT, Clues

_WIDTH, _ROUNDS = 48, 2
_SHARPNESS = (0.5, 2.0)
TRUST = 0.6
"""Its share of the final logits. It has seen few studies, and alone it draws edges less well than the U-Net."""


class SecondLook(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(COUNT))
        self.register_buffer("scale", torch.ones(COUNT))
        self.first = nn.Sequential(nn.Linear(COUNT, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH))
        self.rounds = nn.ModuleList(_Round() for _ in range(_ROUNDS))

    def forward(self, clues: Tensor, counts: Tensor) -> Tensor:
        """[studies, voxels, clues] to new logits. In a sample, each voxel stands for `counts` of them."""
        logits = clues[..., 0]
        state = self.first((clues - self.mean) / self.scale)
        for each in self.rounds:
            state, logits = each(state, logits, counts)
        return logits

    @torch.no_grad()
    def corrected(self, logits: np.ndarray, clues: Clues) -> np.ndarray:
        values = torch.from_numpy(clues.values)[None]
        own = self(values, torch.ones(values.shape[:2]))[0].numpy()
        blended = logits.copy()
        blended[clues.voxels] += TRUST * (own - logits[clues.voxels])
        return blended


class _Round(nn.Module):
    """Each voxel is compared with the likely ones of its study, and with the very likeliest."""

    def __init__(self) -> None:
        super().__init__()
        self.own = nn.Linear(_WIDTH, _WIDTH)
        self.others = nn.Linear(len(_SHARPNESS) * (_WIDTH + 1), _WIDTH, bias=False)
        self.change = nn.Linear(_WIDTH, 1)
        for weights in self.change.parameters():
            nn.init.zeros_(weights)

    def forward(self, state: Tensor, logits: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        votes = logits.new_tensor(_SHARPNESS)[:, None] * logits[:, None] + counts.log()[:, None]
        others = torch.cat([votes.softmax(dim=2) @ state, votes.logsumexp(dim=2, keepdim=True) / 10], dim=2)
        compared = nn.functional.silu(self.own(state) + self.others(others.flatten(1))[:, None])
        return state + compared, logits + self.change(compared)[..., 0]
