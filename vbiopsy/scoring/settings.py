"""Settings for training scorers."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from vbiopsy.core.settings import Settings

TUMOR_THRESHOLD = 0.5
"""The probability above which a detector calls a slide or a tile tumor."""


class ScorerSettings(Settings):
    method: Literal["attention", "ridge"] = "attention"
    """`attention` is attention-MIL. `ridge` is linear in a patient's mean vector, and suits a few hundred or fewer."""
    folds: Annotated[int, Field(ge=2)] = 5
    """The number of folds of cross-validation."""
    repeats: PositiveInt = 1
    """Repeat the cross-validation with new folds, and average."""
    fdr: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The false discovery rate (Benjamini-Hochberg) at which a score passes."""
    penalty: PositiveFloat = 3.0
    """The penalty of `ridge`, as a multiple of the number of features. 3 expects them to explain a quarter at most."""
    max_tiles: PositiveInt = 1024
    """At most this many tiles of each patient, drawn at random, are kept in memory."""
    hidden: PositiveInt = 256
    """The width of the layer that all targets share; each target has its own attention and output."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The share of the hidden units that are dropped in training."""
    learning_rate: PositiveFloat = 5e-4
    """AdamW's step size."""
    weight_decay: NonNegativeFloat = 0.01
    """AdamW's weight decay."""
    batch_size: PositiveInt = 32
    """The number of bags in one step."""
    tiles_per_step: PositiveInt = 128
    """The number of tiles drawn from each bag for one step."""
    max_steps: PositiveInt = 2000
    """Training takes at most this many steps, and fewer where the loss on held-back bags stops falling."""
