"""Settings for slides and bags."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat

from vbiopsy.core.settings import Settings
from vbiopsy.core.space import FeatureSpace

DEFAULT_TEXTURES = "texture:resnet18.a1_in1k"
TEXTURE_TILE_UM, TEXTURE_TILE_PX = 128, 256


class HistologySettings(Settings):
    whole_slides: bool = False
    """Let all the tissue of a slide with no annotation file count as tumor."""
    roi_labels: tuple[str, ...] = ()
    """The annotation classes that are tumor; empty for the usual words, such as Tumor and Malignant."""
    roi_pack: str | None = None
    """Where roi is `auto`, the pack whose score chooses the tumor's tiles; empty for the command's own."""
    roi_score: str | None = None
    """The score that chooses, which must be a probability; empty for the pack's tumor scorer."""
    roi_threshold: float = Field(0.5, gt=0, lt=1)
    """A tile is tumor if that score is above this."""
    max_gray_fraction: float = Field(0.6, ge=0, le=1)
    """A tile with a larger share of gray pixels is background."""
    max_ink_fraction: float = Field(0.2, ge=0, le=1)
    """A tile with a larger share under a marker's ink is dropped; 1 keeps all, as the published models did."""
    min_sharpness: NonNegativeFloat = 0
    """A tile whose Laplacian has a lower variance is blurred; 0 keeps all, as the published models did."""
    mean_tolerance: NonNegativeFloat = 0.0175
    """A study samples a slide until its mean is this close, in distances between two cancers' tiles; 0 takes all."""
    foreign_space: Literal["pack"] | FeatureSpace | None = None
    """The feature space of other tools' bags that do not record it: `pack`, or the space written out."""
    extractor_weights: Path | None = None
    """A local file with the extractor's weights, instead of the Hugging Face hub."""

    def stated_space(self, pack_space: FeatureSpace | None) -> FeatureSpace | None:
        return self.foreign_space if self.foreign_space != "pack" else pack_space
