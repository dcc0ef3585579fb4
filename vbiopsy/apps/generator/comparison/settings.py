"""How the compared networks are trained."""

import math
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from vbiopsy.core.settings import Settings
from vbiopsy.gan.settings import GeneratorTraining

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


class Comparison(Settings):
    generators: GeneratorTraining = GeneratorTraining(recipe="paper")
    """The options of `train generator` for HistoXGAN and, less its feature term, for the ordinary StyleGAN2."""
    encoders: ComparatorTraining = ComparatorTraining()
    """How the three encoders are trained, as in {"images": 200_000}."""
    backbone_weights: Path | None = None
    """A local copy of the weights of `encoders.backbone`."""
    perceptual_weights: Path | None = None
    """A local copy of the weights of `encoders.perceptual_backbone`."""

    @field_validator("generators", mode="before")
    @classmethod
    def _of_the_paper(cls, given: object) -> object:
        """The comparison is of the published network, so its recipe is no choice."""
        return {**(given.model_dump() if isinstance(given, Settings) else dict(given)), "recipe": "paper"}  # type: ignore[call-overload]
