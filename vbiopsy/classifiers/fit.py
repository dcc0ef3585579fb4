"""Training classifiers on a set of tiles, or on several subsets of it."""

import copy
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from vbiopsy.classifiers.backbones import new_classifier
from vbiopsy.classifiers.head import fit_head
from vbiopsy.classifiers.model import TileClassifier, score_table
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.classifiers.tuning import tune
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError
from vbiopsy.histology.tiles import ORIENTATIONS, orient
from vbiopsy.learn.tile_sets import Tiles, TileSet, row_positions
from vbiopsy.scoring.labels import Labels

MAX_HEAD_TILES = 100_000
VIEWS_WANTED = 1024


class Trainer:
    """Fits classifiers that all start alike. The starting backbone reads each tile once, however many are fitted.

    `groups` names each tile's patient. `start` replaces `backbone` and `weights` by another classifier's backbone.
    """

    def __init__(
        self,
        backbone: str,
        tiles: Tiles,
        labels: Labels,
        settings: ClassifierSettings | None = None,
        device: str | torch.device = "auto",
        start: TileClassifier | None = None,
        *,
        groups: ArrayLike,
        weights: Path | None = None,
        tile_um: float | None = None,
    ) -> None:
        self.labels = labels
        self.settings = settings or ClassifierSettings()
        self.groups = np.asarray(groups)
        if not len(tiles) == len(labels.values) == len(self.groups):
            raise InputError(
                f"{len(tiles)} tiles have {len(labels.values)} labels and {len(self.groups)} groups; "
                "give one of each for every tile"
            )
        targets = labels.targets
        stain = self.settings.stain
        if start is None:
            tile_px = len(tiles[0])
            blank = new_classifier(backbone, targets, tile_px=tile_px, tile_um=tile_um, stain=stain, weights=weights)
        else:
            changes = {"targets": targets, "stain": stain, "tile_um": tile_um or start.spec.tile_um}
            blank = TileClassifier(copy.deepcopy(start.network), start.spec.model_copy(update=changes))
        self.keeps_head = start is not None and start.targets == targets and self.settings.layers != "head"
        if start and self.keeps_head:
            blank.head.load_state_dict(start.head.state_dict())
        self._blank = blank.to(pick_device(str(device)))
        self._tiles = self._blank.prepared(tiles).cached()

    def fit(self, rows: ArrayLike | None = None, seed: int = 0, epoch_tiles: int | None = None) -> TileClassifier:
        """A classifier that has seen these rows (positions or a mask) and no others.

        An epoch of tuning is `epoch_tiles` tiles; by default, as many as there are rows.
        """
        chosen = np.arange(len(self._tiles)) if rows is None else row_positions(rows, len(self._tiles))
        labels, random = self.labels.rows(chosen), np.random.default_rng(seed)
        for target, values in zip(labels.targets, labels.values.T, strict=True):
            if len(np.unique(values[~np.isnan(values)])) < 2:
                raise InputError(f"the training tiles have fewer than two values of {target.name}; add patients")
        tuned = self.settings.layers != "head"
        classifier = copy.deepcopy(self._blank) if tuned else TileClassifier(self._blank.network, self._blank.spec)
        if not self.keeps_head:
            some = np.sort(random.permutation(chosen)[:MAX_HEAD_TILES])
            head = fit_head(
                self._views[:, some], self.labels.rows(some), self.groups[some], self.settings.balance, seed
            )
            classifier.head.load_state_dict({"weight": torch.tensor(head[:, :-1]), "bias": torch.tensor(head[:, -1])})
        classifier.to(self._blank.device)
        if tuned:
            tiles, groups = self._tiles.rows(chosen), self.groups[chosen]
            tune(classifier, tiles, labels, groups, self.settings, random, epoch_tiles or len(chosen))
        return classifier

    def predict(self, classifier: TileClassifier, rows: ArrayLike) -> np.ndarray:
        """What one of this trainer's classifiers predicts for these rows, in the precision of training."""
        if classifier.network is self._blank.network:
            return classifier.predict_features(self._views[0, row_positions(rows, len(self._tiles))])
        return classifier.predict_features(classifier.embed(self._tiles.rows(rows), half=self.settings.half_precision))

    @cached_property
    def _views(self) -> np.ndarray:
        """[orientations, tiles, d], the first as the tiles are. Only a small set gains from more than one."""
        tiles, settings = self._tiles, self.settings
        count = min(max(VIEWS_WANTED // len(tiles), 1), ORIENTATIONS) if settings.augment else 1
        turned = TileSet(lambda row: orient(tiles[row % len(tiles)], row // len(tiles)), count * len(tiles))
        return self._blank.embed(turned, half=settings.half_precision).reshape(count, len(tiles), -1)


def out_of_fold(trainer: Trainer, folds: np.ndarray, seed: int, learned: np.ndarray | None = None) -> pd.DataFrame:
    """Each tile's scores, from a classifier fitted without its fold. Only the tiles in the mask `learned` train."""
    targets = trainer.labels.targets
    predictions = np.empty((len(folds), sum(target.outputs for target in targets)), np.float32)
    for fold in np.unique(folds):
        try:
            classifier = trainer.fit((folds != fold) & (True if learned is None else learned), seed)
        except InputError as error:
            raise InputError(f"without the patients of fold {fold + 1}, {error}") from error
        predictions[folds == fold] = trainer.predict(classifier, folds == fold)
    return score_table(targets, predictions)
