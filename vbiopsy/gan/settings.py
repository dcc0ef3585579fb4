"""How a generator is trained."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from vbiopsy.core.settings import Settings


class GeneratorTraining(Settings):
    recipe: Literal["fast", "paper"] = "fast"
    """`fast`: a small network, for few tiles and a CPU. `paper`: the published network and loss, for a GPU."""
    images: PositiveInt = 50_000
    """Training ends after this many tiles have been drawn."""
    batch: PositiveInt = 8
    """Tiles a step."""
    pool: int = Field(1024, ge=2)
    """Fresh crops that are embedded and kept in memory at a time."""
    stain_variation: float = Field(0.0, ge=0, le=1)
    """Share of training tiles whose stain is varied."""
    feature_weight: PositiveFloat | None = None
    """The paper's λ. If empty, it is set so that the feature term starts at 10. The fast recipe has none."""
    half_precision: bool = True
    """Use bfloat16 where the device has it."""
    checkpoint_images: PositiveInt = 2_000
    """Tiles between checkpoints, each of which comes with a sample sheet."""
