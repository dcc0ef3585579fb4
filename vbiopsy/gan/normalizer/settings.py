"""How a stain normalizer is trained."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from vbiopsy.core.settings import Settings

MAX_WIDTH = 256
MAX_BLOCKS = 9


class NormalizerTraining(Settings):
    steps: PositiveInt = 1000
    """The number of updates of the networks. The learning rate falls to zero over the second half."""
    batch: int = Field(4, ge=1, le=1024)
    """The number of tiles from each folder in a step."""
    width: int = Field(16, ge=1, le=MAX_WIDTH)
    """The number of channels in the generators."""
    blocks: int = Field(1, ge=1, le=MAX_BLOCKS)
    """The number of residual blocks. Each lets a pixel's new color depend on pixels one further away."""
    learning_rate: PositiveFloat = 0.002
    """Adam's learning rate."""
    cycle_weight: NonNegativeFloat = 10.0
    """The weight of the L1 loss between a tile and its translation there and back."""
    identity_weight: NonNegativeFloat = 1.0
    """The weight of the L1 loss that keeps a tile as it is if it already has the wanted stain. Where the stains
    overlap, a higher weight also changes source tiles less."""
