"""What the U-Nets are trained to lower."""

import torch
from monai.losses import DiceLoss
from torch import Tensor
from torch.nn import functional

from vbiopsy.mri.regions import Region

_CELL_VOXELS = 8
_CORE_SHARE, _CORE_VOXELS = 0.4, 4
_FINE_CORE_VOXELS = 20
_ABSENT = -30


def tumor_loss(logits: Tensor, tumor: Tensor, near_lesion: Tensor) -> Tensor:
    """Dice, plus cross-entropy in which small lesions weigh more, plus that of the peaks."""
    elsewhere = near_lesion == 0
    weights = near_lesion + elsewhere
    return _outline_loss(logits, tumor, weights, 12) + _peak_loss(logits, tumor > _CORE_SHARE, elsewhere)


def close_loss(logits: Tensor, tumor: Tensor, near_lesion: Tensor) -> Tensor:
    """For cubes around one candidate each: Dice, cross-entropy, and that of the surest true and false voxel."""
    core, elsewhere = tumor > 0.5, near_lesion == 0
    true, false = (logits.masked_fill(~part, _ABSENT).flatten(1).amax(dim=1) for part in (core, elsewhere))
    has_core = (core.flatten(1).sum(dim=1) / _FINE_CORE_VOXELS).clamp(max=1)
    peaks = has_core * functional.softplus(-true) + functional.softplus(false)
    return _outline_loss(logits, tumor, torch.ones_like(tumor), 30) + peaks.mean()


def _outline_loss(logits: Tensor, tumor: Tensor, weights: Tensor, smoothing_voxels: float) -> Tensor:
    dice = DiceLoss(sigmoid=True, smooth_nr=smoothing_voxels, smooth_dr=smoothing_voxels)(logits, tumor)
    entropy = functional.binary_cross_entropy_with_logits(logits, tumor, weights, reduction="none")
    # Over all that is or seems to be tumor: over the tumor alone, marking a large one would be the greater risk.
    return dice + _share(entropy, weights * torch.maximum(tumor, logits.detach().sigmoid()), 400)


def _peak_loss(logits: Tensor, core: Tensor, elsewhere: Tensor) -> Tensor:
    """The surest true and false voxel of each cell. One false peak can take the tumor's place, however small it is."""
    true, false = (
        functional.max_pool3d(logits.masked_fill(~part, _ABSENT), _CELL_VOXELS) for part in (core, elsewhere)
    )
    has_core = (functional.avg_pool3d(core.float(), _CELL_VOXELS, divisor_override=_CORE_VOXELS)).clamp(max=1)
    errors = has_core * functional.softplus(-true) + functional.softplus(false)
    return _share(errors, has_core + false.detach().sigmoid(), 6)


def _share(errors: Tensor, at_stake: Tensor, least: float) -> Tensor:
    return (errors.flatten(1).sum(dim=1) / (at_stake.flatten(1).sum(dim=1) + least)).mean()


def anatomy_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """`shares` are those of each `Region` but air, then of each `Landmark`."""
    region_logits, landmark_logits = logits.tensor_split([len(Region)], dim=1)
    tissue, landmarks = shares.tensor_split([len(Region) - 1], dim=1)
    regions = torch.cat([1 - tissue.sum(dim=1, keepdim=True), tissue], dim=1)
    landmark_loss = functional.binary_cross_entropy_with_logits(landmark_logits, landmarks) * landmarks.shape[1]
    return functional.cross_entropy(region_logits, regions) + 2 * landmark_loss
