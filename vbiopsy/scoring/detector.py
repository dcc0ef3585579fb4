"""A tumor detector that learns from slides' labels alone, after CLAM (Lu et al. 2021).

Beside the slide's loss, the most attended tiles of a tumor slide are taught as tumor and the least attended as normal,
as is every tile of a normal slide. The head that scores a slide thereby also scores a single tile.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder, own_folder
from vbiopsy.core.progress import track
from vbiopsy.core.settings import Document
from vbiopsy.core.space import FeatureSpace
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.network import TrainableNetwork
from vbiopsy.scoring.scorers import BagScores, Scorers, load_scorers, save_scorers
from vbiopsy.scoring.settings import ScorerSettings
from vbiopsy.scoring.targets import Target
from vbiopsy.scoring.training import Batch, train_scorers

DETECTOR_FOLDER, DETECTOR_FILE = "detector", "detector.json"
# CLAM's own: the weight of the slide's loss, and the number of tiles taught from each end of the attention.
SLIDE_WEIGHT, TILES_TAUGHT = 0.7, 8


class DetectorSpec(Document):
    FORMAT: ClassVar[str] = "vbiopsy tumor detector"

    space: FeatureSpace


@dataclass(frozen=True)
class Detector:
    members: Scorers
    """One score each: the probability of tumor."""
    space: FeatureSpace

    def score_bag(self, tiles: np.ndarray) -> BagScores:
        """The members' mean, as one score."""
        found = self.members.score_bag(tiles)
        return BagScores(
            *(part.mean(axis=-1, keepdims=True) for part in (found.scores, found.attention, found.tile_scores))
        )


def fit_detector(
    bags: Sequence[np.ndarray],
    has_tumor: np.ndarray,
    patients: np.ndarray,
    folds: np.ndarray,
    space: FeatureSpace,
    settings: ScorerSettings,
    seed: int,
    device: torch.device | str = "cpu",
) -> tuple[Detector, np.ndarray]:
    """A member for each fold, trained without it; and each bag's probability by the member that never saw it."""
    members, unseen = Scorers(), np.empty(len(bags))
    for number, fold in enumerate(track(np.unique(folds), "Training detectors"), start=1):
        train = np.flatnonzero(folds != fold)
        target = Target(name=f"member-{number}", classes=("normal", "tumor"))
        labels, own = Labels((target,), has_tumor[train, None].astype(float)), [bags[row] for row in train.tolist()]
        member = train_scorers(
            own, labels, settings, groups=patients[train], seed=seed + number, device=device, loss=clam_loss
        )
        unseen[folds == fold] = [
            member.score_bag(bags[row]).scores[0] for row in np.flatnonzero(folds == fold).tolist()
        ]
        members += member
    return Detector(members, space), unseen


def clam_loss(network: TrainableNetwork, batch: Batch, kept_units: Tensor | float) -> Tensor:
    outputs, attention = network.attend(batch.tiles, batch.present, kept_units)
    slides = network.losses((attention * outputs).sum(dim=1), batch.values).sum()

    rank = attention[..., 1].masked_fill(~batch.present, -1).argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    size = batch.present.sum(dim=1, keepdim=True)
    taught = (size // TILES_TAUGHT).clamp(1, TILES_TAUGHT)
    tumor = (batch.values == 1) & (rank < taught)
    normal = batch.present & ~tumor & ((batch.values == 0) | (rank >= size - taught))
    surprise = -(outputs + network.label_center).log_softmax(dim=2)
    # Over the batch, the two kinds of tile weigh the same, however few the normal slides are.
    tiles = _mean_over_bags(surprise[..., 1], tumor) + _mean_over_bags(surprise[..., 0], normal)
    return SLIDE_WEIGHT * slides + (1 - SLIDE_WEIGHT) * len(outputs) * tiles / 2


def _mean_over_bags(values: Tensor, chosen: Tensor) -> Tensor:
    counts = chosen.sum(dim=1)
    return ((values * chosen).sum(dim=1) / counts.clamp(min=1)).sum() / (counts > 0).sum().clamp(min=1)


def save_detector(folder: Path, detector: Detector) -> None:
    """It replaces what is at `folder`."""
    with atomic_folder(folder) as temporary:
        save_scorers(detector.members, temporary)
        DetectorSpec(space=detector.space).write(temporary / DETECTOR_FILE)


def load_detector(folder: str | Path, device: torch.device | str = "cpu") -> Detector:
    """From its own folder, or the results of `train detector`."""
    own = own_folder(folder, DETECTOR_FOLDER, DETECTOR_FILE, "train detector")
    detector = Detector(load_scorers(own).to(torch.device(device)), DetectorSpec.read(own / DETECTOR_FILE).space)
    if {stack.feature_dim for stack in detector.members.stacks} != {detector.space.feature_dim}:
        raise InputError(f"the weights in {own} do not fit its {DETECTOR_FILE}; copy the folder again")
    return detector
