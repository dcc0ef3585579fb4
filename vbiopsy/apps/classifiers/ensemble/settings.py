"""Settings for ensembles, and for training with generated patches."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings

MAX_MEMBERS = 100
MAX_PATCHES = 1_000_000


def _can_hold_out(folds: int) -> int:
    if folds == 1:
        raise ValueError("one fold leaves nothing to train on; give 2 or more, or 0 for no cross-validation")
    return folds


Folds = Annotated[NonNegativeInt, AfterValidator(_can_hold_out)]
Combine = Literal["average", "vote"]


class ThresholdSettings(Settings):
    """By default a threshold is Youden's, on training patients whom the scoring classifier has not seen."""

    sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None
    """Take the highest threshold that reaches this sensitivity, instead of Youden's threshold."""
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Take this threshold instead of Youden's; 0.5 with votes is the plain majority."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if self.sensitivity and self.threshold:
            raise ValueError("give a sensitivity or a threshold, not both")
        return self


class EnsembleSettings(ThresholdSettings):
    members: int = Field(5, ge=2, le=MAX_MEMBERS)
    """The number of classifiers. The patients are dealt into as many parts, and each member leaves one out."""
    subsets: Literal["folds", "balanced"] = "folds"
    """With `balanced`, a member learns from all of the rarest class and about as many tiles of each other class, in
    whole patients. That takes a single target."""
    combine: Combine = "average"
    """Average the probabilities of members and then of tiles, or count their votes. With votes, a patient's score is
    the share of their tiles that most members call positive."""
    folds: Folds = 5
    """The number of folds of cross-validation, each of which trains a whole ensemble; 0 skips it."""


class AugmentationSettings(ThresholdSettings):
    patches: Annotated[PositiveInt | None, Field(le=MAX_PATCHES), Option(default="as many as the real ones")] = None
    """How many generated patches of the aggressive class are kept for each classifier."""
    candidates: float = Field(2.0, ge=1, le=100)
    """How many patches are drawn for each that is kept."""
    folds: PositiveInt = 5
    """The number of folds of the patients whom the generator never saw. With 1, only the others are trained on."""
