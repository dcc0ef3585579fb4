"""How a stain normalizer is trained."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from vbiopsy.core.settings import Settings

MAX_WIDTH = 256
MAX_BLOCKS = 9


class NormalizerTraining(Settings):
    steps: PositiveInt = 1000
    """Updates of the networks."""
    batch: int = Field(4, ge=1, le=1024)
    """Tiles from each folder, a step."""
    width: int = Field(16, ge=1, le=MAX_WIDTH)
    """Channels of the generators."""
    blocks: int = Field(1, ge=1, le=MAX_BLOCKS)
    """Residual blocks. Each lets a pixel's new color depend on pixels one further away."""
    learning_rate: PositiveFloat = 0.002
    """Adam's learning rate."""
    cycle_weight: NonNegativeFloat = 10.0
    """Weight of the L1 between a tile and its translation there and back."""
    identity_weight: NonNegativeFloat = 1.0
    """Weight of the L1 that keeps a tile as it is if it already has the wanted stain."""
