"""Settings for training tile classifiers."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from vbiopsy.core.settings import Settings

DEFAULT_BACKBONE = "timm:resnet18.a1_in1k"
# Not the ResNet-18 that the fast recipe's critic is built on, which its generators have learned to satisfy.
JUDGING_BACKBONE = "timm:resnet50.a1_in1k"
PAPER_RECIPE: dict[str, object] = {
    "backbone": "timm:xception41.tf_in1k",  # timm does not have the original Xception's weights on the hub
    "layers": "all",
    "tile_px": 299,
    "folds": 3,
}

Stain = Literal["none", "reinhard", "macenko"]


class TrainingPlan(Settings):
    """Where `train classifier` starts, and how it is judged."""

    backbone: str | None = None
    weights: Path | None = None
    """A safetensors or torch file with the backbone's weights."""
    start: Path | None = None
    """A saved classifier, whose backbone is used instead."""
    folds: NonNegativeInt = 5
    """Folds of cross-validation, or 0 for none."""

    @field_validator("folds")
    @classmethod
    def _can_hold_out(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("give 2 or more, or 0 for no cross-validation")
        return folds


class Cutting(Settings):
    """How images and slides become tiles."""

    tile_px: Annotated[int, Field(ge=8, le=2048)] | None = None
    """Side of a tile; by default that of the images, up to 224."""
    tile_um: PositiveFloat | None = None
    """Side of a tile in µm; by default 400 for slides, and for images with `mpp` their own resolution."""
    mpp: PositiveFloat | None = None
    """µm per pixel. Images are then cut into tiles as slides are; for slides it overrides the header."""
    roi: Path | None = None
    """An annotation file, or a folder of them that are named as the slides are."""
    max_tiles: PositiveInt | None = 256
    """Most tiles cut from one slide or image, drawn at random."""


class ClassifierSettings(Settings):
    layers: Literal["head", "last", "all"] = "head"
    """What learns: the head alone, also the backbone's last stages, or everything."""
    last_stages: PositiveInt = 1
    """With `layers: last`, how many stages learn. A transformer's stages are its blocks."""
    epochs: PositiveFloat = 3
    """Tiles drawn for training, as a multiple of their number. A head alone is solved exactly instead."""
    batch: PositiveInt = 32
    """Tiles in one step."""
    learning_rate: PositiveFloat = 1e-4
    """AdamW's step size."""
    weight_decay: NonNegativeFloat = 1e-5
    """AdamW's weight decay."""
    balance: bool = True
    """Give each class the same weight, and each patient the same weight within a class."""
    augment: bool = True
    """Flip and turn the tiles."""
    stain: Stain = "none"
    """Stain normalization, in training and wherever the classifier is applied."""
    half_precision: bool = True
    """Train in bfloat16 where the device computes it natively."""
