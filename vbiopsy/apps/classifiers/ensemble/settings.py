"""Settings for ensembles, and for training with generated patches."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from vbiopsy.core.settings import Settings

MAX_MEMBERS, MAX_PATCHES = 100, 1_000_000

Combine = Literal["average", "vote"]


class ThresholdSettings(Settings):
    """By default a threshold is Youden's, on training patients whom the scoring classifier has not seen."""

    sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None
    """Take the highest threshold that reaches this sensitivity instead."""
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Take this threshold instead; 0.5 with votes is the plain majority."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if self.sensitivity and self.threshold:
            raise ValueError("give a sensitivity or a threshold, not both")
        return self


class EnsembleSettings(ThresholdSettings):
    members: int = Field(5, ge=2, le=MAX_MEMBERS)
    subsets: Literal["folds", "balanced"] = "folds"
    """Each member learns from all but one fold of the patients; or from a balanced part of that."""
    combine: Combine = "average"
    """Average the probabilities of members and then of tiles, or count their votes."""
    folds: int = Field(5, ge=0)
    """Folds of cross-validation, each of which trains a whole ensemble; 0 skips it."""

    @model_validator(mode="after")
    def _can_hold_out(self) -> Self:
        if self.folds == 1:
            raise ValueError("one fold leaves nothing to train on; give 2 or more folds, or 0")
        return self


class AugmentationSettings(ThresholdSettings):
    patches: Annotated[int, Field(gt=0, le=MAX_PATCHES)] | None = None
    """Generated patches for each classifier; by default as many as it has real aggressive ones."""
    candidates: float = Field(2, ge=1, le=100)
    """Patches drawn for each that is kept."""
    folds: PositiveInt = 5
    """Folds of the patients whom the generator never saw. With 1, only those whom it saw are trained on."""
