"""The options of the mapper's training, and of the patch groups that it draws."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings

TRUNK = "timm:resnet18.a1_in1k"
MOST_GROUPS = 10_000


class MapperTraining(Settings):
    sample: int = Field(1024, ge=16, le=200_000)
    """The most tiles to learn from, drawn at random."""
    steps: PositiveInt = 500
    """How many batches to learn from."""
    batch: int = Field(8, ge=2, le=256)
    """How many tiles a step takes, half from each side of the model's call."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's step size. The pretrained trunk takes a tenth of it."""
    lpips_weight: NonNegativeFloat = 2.0
    """Higher keeps more of the tile and flips fewer calls. LPIPS counts as 1 between unrelated tiles."""
    cycle_weight: NonNegativeFloat = 1.0
    """The weight of the error in the latent code after an edit and its reversal."""
    perceptual: Annotated[str, Option("timm:NAME")] = TRUNK
    """The timm ResNet or VGG of LPIPS. timm:vgg16.tv_in1k has the published weights, and is far slower."""
    half_precision: bool = True
    """Use bfloat16 where the device has it. Turn it off for a model that fails in it, or rounds to 0 or 1."""


class CamSettings(Settings):
    examples: int = Field(8, ge=1, le=MOST_GROUPS)
    """How many tiles to show, chosen at random."""
    layer: Annotated[str | None, Option("NAME")] = None
    """The module whose maps Grad-CAM weighs. By default the last one that has a map."""


class Editing(CamSettings):
    steps: int = Field(5, ge=2, le=41)
    """How many tiles a patch group has, from the unchanged one to the full edit."""
    strength: float = Field(1.0, gt=0, le=10)
    """The full edit, as a multiple of the mapper's offset."""
    toward: Literal["other", "high", "low"] = "other"
    """Where the score is to go: other (across each tile's own call), high or low."""
    blend: bool = True
    """Change only the regions that the model attends to, and not the whole tile."""
