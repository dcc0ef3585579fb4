"""A backbone and a linear head: tiles in, one prediction for each target out."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.classifiers.settings import Stain
from vbiopsy.core.device import full_precision, mixed_precision
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Document
from vbiopsy.histology.extractors.extractor import BATCH_PIXELS
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.histology.tiles import MAX_TILE_PX, Pixels, resize_tile
from vbiopsy.learn.pixels import as_images
from vbiopsy.learn.tile_sets import Tiles, TileSet, batches
from vbiopsy.scoring.targets import Target


class ClassifierSpec(Document):
    """Everything about a classifier but its weights."""

    FORMAT: ClassVar[str] = "vbiopsy tile classifier"

    backbone: str
    """`timm:<model>`, or a published extractor's name."""
    feature_dim: PositiveInt
    tile_px: Annotated[int, Field(gt=0, le=MAX_TILE_PX)]
    """Side of the image that the backbone receives. A tile of another size is resized, never cropped."""
    tile_um: PositiveFloat | None = None
    """Side of the training tiles, where that is known."""
    stain: Stain = "none"
    mean: tuple[float, ...]
    std: tuple[PositiveFloat, ...]
    targets: Annotated[tuple[Target, ...], Field(min_length=1)]
    """One with two classes is binary, one with more multi-class, and several make a multi-label classifier."""


class TileClassifier(nn.Module):
    """The outputs are those of each target in turn: a logit for each class, or the value itself for a number."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, spec: ClassifierSpec) -> None:
        super().__init__()
        self.network, self.spec = network, spec
        self.head = nn.utils.skip_init(nn.Linear, spec.feature_dim, len(self.classes))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("mean", torch.tensor(spec.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(3, 1, 1), persistent=False)
        self.requires_grad_(False).eval()

    @property
    def targets(self) -> tuple[Target, ...]:
        return self.spec.targets

    @property
    def classes(self) -> tuple[str, ...]:
        """A name for each output: the class or, where there are several targets, `target_class`."""
        prefix = "{}_" if len(self.targets) > 1 else ""
        names = ([prefix.format(each.name) + name for name in each.classes] or [each.name] for each in self.targets)
        return tuple(name for group in names for name in group)

    @property
    def score_meanings(self) -> dict[str, str]:
        """What each score stands for, by its name."""
        return {name: meaning for target in self.targets for name, meaning in target.meanings.items()}

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def forward(self, images: Tensor) -> Tensor:
        """[n, 3, h, w] in [-1, 1] to [n, outputs]. Differentiable, so the stain is not normalized here."""
        features = self.features(images)
        with torch.autocast(images.device.type, enabled=False):
            return self.head(features.to(self.head.weight.dtype))

    def features(self, images: Tensor) -> Tensor:
        if images.shape[-2:] != (self.spec.tile_px,) * 2:
            images = functional.interpolate(images, self.spec.tile_px, mode="bilinear", antialias=True)
        return self.network(((images + 1) / 2 - self.mean) / self.std)

    def predict(self, tiles: Tiles) -> np.ndarray:
        """uint8 tiles to [n, outputs]: probabilities that sum to 1 within each target, or a number's value."""
        return probabilities(self.targets, self._apply_to(self.prepared(tiles), self, len(self.classes), half=False))

    def score(self, tiles: Tiles) -> pd.DataFrame:
        """One row a tile, with columns named as a pack's scores are."""
        return score_table(self.targets, self.predict(tiles))

    def embed(self, prepared: Tiles, *, half: bool = False) -> np.ndarray:
        """What the head sees of tiles that went through `prepared`: [n, feature_dim]."""
        return self._apply_to(prepared, self.features, self.spec.feature_dim, half)

    def predict_features(self, features: np.ndarray) -> np.ndarray:
        """`predict`, from the result of `embed`."""
        weight, bias = (part.detach().cpu().numpy() for part in (self.head.weight, self.head.bias))
        return probabilities(self.targets, features @ weight.T + bias)

    def prepared(self, tiles: Tiles) -> TileSet:
        """The tiles at the classifier's size and stain."""
        tile_px, stain = self.spec.tile_px, self.spec.stain

        def prepare(row: int) -> Pixels:
            tile = np.asarray(tiles[row])
            if tile.dtype != np.uint8 or tile.shape != (len(tile), len(tile), 3):
                raise InputError(f"a tile must be square, as uint8 [h, w, 3]; got {tile.dtype} {list(tile.shape)}")
            return normalize_stain(tile if len(tile) == tile_px else resize_tile(tile, tile_px), stain)

        return TileSet(prepare, len(tiles))

    def _apply_to(self, tiles: Tiles, function: Callable[[Tensor], Tensor], width: int, half: bool) -> np.ndarray:
        step = max(1, BATCH_PIXELS.get(self.device.type, BATCH_PIXELS["cpu"]) // self.spec.tile_px**2)
        results = np.empty((len(tiles), width), np.float32)
        with torch.no_grad(), full_precision(), mixed_precision(self.device, half):
            for rows, batch in batches(tiles, step, "Reading tiles"):
                results[rows] = function(as_images(batch, self.device)).float().cpu().numpy()
        return results


def output_slices(targets: Sequence[Target]) -> list[slice]:
    """Which of a classifier's outputs belong to each target."""
    ends = np.cumsum([target.outputs for target in targets]).tolist()
    return [slice(end - target.outputs, end) for target, end in zip(targets, ends, strict=True)]


def probabilities(targets: Sequence[Target], outputs: np.ndarray) -> np.ndarray:
    parts = zip(targets, output_slices(targets), strict=True)
    return np.hstack([softmax(outputs[:, own], axis=1) if target.classes else outputs[:, own] for target, own in parts])


def scored_columns(targets: Sequence[Target]) -> list[int]:
    """Which outputs are scores. Of two classes, only the second's probability is."""
    parts = zip(targets, output_slices(targets), strict=True)
    return [own.start + output for target, own in parts for output in target.scored_outputs]


def score_table(targets: Sequence[Target], predictions: np.ndarray) -> pd.DataFrame:
    names = [name for target in targets for name in target.meanings]
    return pd.DataFrame(predictions[:, scored_columns(targets)], columns=names)
