"""Settings for training tile classifiers."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from vbiopsy.core.option import Option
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
Layers = Literal["head", "last", "all"]
TileSide = Annotated[int, Field(ge=8, le=2048)]


class Cutting(Settings):
    """How images and slides become tiles."""

    tile_px: Annotated[TileSide | None, Option(default="that of the images, up to 224")] = None
    """A tile's side in pixels."""
    tile_um: Annotated[PositiveFloat | None, Option(default="400 for slides; images keep their resolution")] = None
    """A tile's side in µm."""
    mpp: PositiveFloat | None = None
    """The µm per pixel. Images are then cut into tiles as slides are; for slides it overrides the header."""
    roi: Path | None = None
    """An annotation file, or a folder of them that are named as the slides are, or `auto` to have the tumor found."""
    max_tiles: PositiveInt | None = 256
    """At most this many tiles, drawn at random, are cut from one slide or image."""


class ClassifierSettings(Settings):
    layers: Layers = "head"
    """What learns: the head alone, also the backbone's last stages, or everything."""
    last_stages: PositiveInt = 1
    """How many stages learn where `layers` is `last`. A transformer's stages are its blocks."""
    epochs: PositiveFloat = 3.0
    """How many passes over the tiles tune the backbone. A head alone is solved exactly instead."""
    batch: PositiveInt = 32
    """The number of tiles in one step of tuning."""
    learning_rate: PositiveFloat = 1e-4
    """AdamW's step size in tuning."""
    weight_decay: NonNegativeFloat = 1e-5
    """AdamW's weight decay in tuning."""
    balance: bool = True
    """Give each class the same weight, and each patient the same weight within a class."""
    augment: bool = True
    """Flip and turn the tiles. For a head alone, this is done only in sets of up to 512 tiles."""
    stain: Stain = "none"
    """Normalize the stain by this method, in training and wherever the classifier is applied."""
    half_precision: bool = True
    """Train in bfloat16 where the device computes it natively."""
