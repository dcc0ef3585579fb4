"""Everything about a generator but its weights."""

from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from vbiopsy.core.settings import Document

MAX_RESOLUTION_PX = 2048
MAX_CHANNELS = 2048
MAX_WIDTH = 16384
MAX_MAPPING_LAYERS = 32


def published_channels(resolution: int) -> tuple[int, ...]:
    """StyleGAN2's widths at 4, 8, ... `resolution` px."""
    return tuple(min(32768 >> level, 512) for level in range(2, resolution.bit_length()))


class Architecture(Document):
    """The defaults are those of the published HistoXGAN."""

    FORMAT = "vbiopsy generator"
    VERSION = 2

    feature_dim: int = Field(gt=0, le=MAX_WIDTH)
    resolution: int = Field(ge=4, le=MAX_RESOLUTION_PX)
    channels: tuple[PositiveInt, ...]
    """Widths at 4, 8, ... `resolution` px."""
    style_dim: int = Field(512, gt=0, le=MAX_WIDTH)
    mapping_layers: int = Field(8, gt=0, le=MAX_MAPPING_LAYERS)
    mapping_rate: PositiveFloat = 0.01
    """Learning-rate multiplier of the mapping layers, which also scales their stored weights."""
    clamp: PositiveFloat | None = 256.0
    standardize: bool = False
    """Center and scale features by those of the training tiles, instead of dividing each vector by its RMS."""
    layout_maps: int = Field(0, ge=0, le=64)
    """Noise maps a layer that are derived from the features. With 0: one stored map, and a learned constant input."""
    thumbnail: bool = False
    """Decide the tile's large structures first, and show them to each layer from 8 px to half the resolution."""
    sketch_steps: int = Field(0, ge=0, le=64)
    """With more than 0 this is no StyleGAN2: a flow sketches the tile in so many steps, and a second network paints it.

    `channels` are then the widths at 1/32, 1/16, 1/8, 1/4 and 1/2 of the resolution.
    """
    sketch_guidance: float = Field(0.0, ge=0, le=10)
    """How strongly a sketch is pushed toward what is particular to its features. A distilled sketcher has 0."""

    @model_validator(mode="after")
    def _widths_suit_the_resolution(self) -> Self:
        return self._five_widths() if self.sketch_steps else self._one_width_for_each_size()

    def _five_widths(self) -> Self:
        if self.resolution % 32 or len(self.channels) != 5 or max(self.channels) > MAX_CHANNELS:
            raise ValueError(
                f"a sketching generator needs a multiple of 32 px, and five widths of at most {MAX_CHANNELS}; "
                f"got {self.resolution} px and widths {list(self.channels)}"
            )
        return self

    def _one_width_for_each_size(self) -> Self:
        if self.resolution != 2 << len(self.channels) or max(self.channels) > MAX_CHANNELS:
            raise ValueError(
                f"the resolution must be a power of two, with a width of at most {MAX_CHANNELS} for each size "
                f"from 4 px up; got {self.resolution} px and widths {list(self.channels)}"
            )
        if self.thumbnail and (self.layout_maps < 3 or self.resolution < 16):
            raise ValueError("a thumbnail needs 3 layout maps or more, and a resolution of 16 px or more")
        return self
