"""Settings of a screen."""

from pydantic import Field, NonNegativeInt, PositiveInt

from vbiopsy.core.settings import Settings

MOST_PERMUTATIONS = 10_000_000


class ScreenSettings(Settings):
    folds: int = Field(3, ge=3, le=10)
    """How many folds of patients there are, from 3 to 10. They are stratified by the marker."""
    fdr: float = Field(0.02, ge=0.001, lt=1)
    """A marker is found if its q is at most this."""
    min_auroc: float = Field(0.7, ge=0, le=1)
    """A marker is found only if its held-out AUROC is at least this."""
    permutations: int | None = Field(None, ge=99, le=MOST_PERMUTATIONS)
    """The most permutations for one test. If empty, 5 × tests / fdr and at least 9,999: enough to find one marker."""
    max_tiles: PositiveInt = 50
    """A patient with more tiles gives a random sample of this many."""
    shuffles: NonNegativeInt = 0
    """Repeat the tests this often with shuffled labels, as a negative control."""
