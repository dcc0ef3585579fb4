"""How a generator is trained."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from vbiopsy.core.settings import Settings

DEFAULT_EXTRACTOR = "timm:vit_small_patch14_dinov2.lvd142m"


class TileGeometry(Settings):
    tile_um: PositiveFloat | None = None
    """Side of a tile in µm. If empty, a published extractor's own."""
    tile_px: Literal[16, 32, 64, 128, 256, 512, 1024] | None = None
    """Side of a drawn tile. If empty, a published extractor's own, or else 128."""
    input_px: int | None = Field(None, ge=8, le=1024)
    """Side of the central square that a timm extractor sees. If empty, 7/8 of the tile."""
    mpp: PositiveFloat | None = None
    """The images' µm per pixel, if tiles are to be cropped from them."""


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

    @model_validator(mode="after")
    def _weight_is_used(self) -> Self:
        if self.recipe == "fast" and self.feature_weight is not None:
            raise ValueError("feature_weight belongs to the paper recipe; the fast one balances its terms itself")
        return self
