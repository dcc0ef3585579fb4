"""How the comparators' encoders are trained."""

import math
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from vbiopsy.core.settings import Settings

Method = Literal["lpips-dists", "single-layer", "e4e"]


class ComparatorTraining(Settings):
    """The defaults are the published sizes, which take a GPU."""

    images: PositiveInt = 1_600_000
    """Training ends after this many tiles have been drawn."""
    batch: int = Field(8, ge=2)
    """Tiles a step."""
    learning_rate: PositiveFloat = 1e-4
    """Adam's learning rate."""
    backbone: str = "timm:resnet50.a1_in1k"
    """The timm ResNet that the encoder starts from."""
    perceptual_backbone: str = "timm:vgg16.tv_in1k"
    """The timm VGG or ResNet of LPIPS and DISTS."""
    perceptual_stages: int = Field(5, ge=1, le=5)
    """How many of its stages they use."""
    half_precision: bool = True
    """Use bfloat16 where the device has it."""

    @property
    def steps(self) -> int:
        return math.ceil(self.images / self.batch)
