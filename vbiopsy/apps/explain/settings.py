"""The options of `vbiopsy explain`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from vbiopsy.core.settings import Settings

MOST_STEPS, MOST_EXAMPLES, MOST_GRID, MOST_AUDITED = 201, 1000, 7, 100_000
LEAST_AUDITED = 10
COMPONENTS = 20


def _odd(count: int) -> int:
    if count % 2 == 0:
        raise ValueError("it must be odd, so that the unchanged tile is in the middle")
    return count


Steps = Annotated[int, Field(ge=3, le=MOST_STEPS), AfterValidator(_odd)]
Examples = Annotated[int, Field(ge=1, le=MOST_EXAMPLES)]
Deviations = Annotated[float, Field(gt=0, le=20)]
Radii = Annotated[float, Field(gt=0, le=5)]


class StripSettings(Settings):
    steps: Steps = 13
    """Tiles along a strip. The picture shows seven of them; the animation and the table have all."""


class TransitionSettings(StripSettings):
    examples: Examples = 4
    """Tiles to start from, chosen at random."""
    reach: Deviations = 2.0
    """How far a strip goes each way, in standard deviations along the direction."""
    folds: int = Field(5, ge=2)
    """For the AUROC of each direction."""


class DescentSettings(StripSettings):
    examples: Examples = 4
    reach: Radii = 0.5
    """Length of the path each way, in feature radii."""


class AttentionSettings(Settings):
    examples: Examples = 2
    grid: Annotated[int, Field(ge=3, le=MOST_GRID), AfterValidator(_odd)] = 5
    """Tiles along each side."""
    reach: Radii = 0.2
    """Length of the path from the middle to each edge, in feature radii."""


class AuditSettings(StripSettings):
    examples: Examples = 3
    """Tiles drawn along each component."""
    sample: int = Field(64, ge=LEAST_AUDITED, le=MOST_AUDITED)
    """Tiles whose gradients are taken."""
    components: int = Field(2, ge=1, le=COMPONENTS)
    """How many of the components are drawn and tested for stain."""
    normalize: tuple[Literal["reinhard", "macenko"], ...] = ()
    folds: int = Field(5, ge=2)
    """For the AUROC of the models that the audit trains."""


class RadiomicSettings(StripSettings):
    examples: Examples = 3
    """How many of the most influential features are varied, unless some are named."""
