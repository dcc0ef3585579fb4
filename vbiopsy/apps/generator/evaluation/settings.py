"""The options of `vbiopsy evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from vbiopsy.classifiers.settings import JUDGING_BACKBONE
from vbiopsy.core.settings import Settings

LEAST_TILES, MOST_TILES = 8, 100_000


class EvaluationSettings(Settings):
    sample: Annotated[int, Field(ge=LEAST_TILES, le=MOST_TILES)] = 2000
    """Most tiles that are redrawn, spread evenly over the patients."""
    training_sample: Annotated[int, Field(ge=1, le=MOST_TILES)] = 5000
    """Most training tiles that are read."""
    backbone: str = JUDGING_BACKBONE
    """The network whose features give KID and FID, and the classifier that is cross-validated."""
    weights: Path | None = None
    folds: Annotated[int, Field(ge=2)] = 3
    layers: Literal["head", "last", "all"] = "head"
    mpp: PositiveFloat | None = None
    roi: Path | None = None
    training_mpp: PositiveFloat | None = None
    training_roi: Path | None = None
