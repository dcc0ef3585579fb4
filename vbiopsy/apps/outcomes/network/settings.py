"""Settings for the Bayesian network."""

from pydantic import Field

from vbiopsy.core.settings import Settings

Edge = tuple[str, str]


class NetworkSettings(Settings):
    roots: tuple[str, ...] = ()
    """Variables that can only be parents, such as age. The outcome can only be a child."""
    require: tuple[Edge, ...] = ()
    """Edges that must be there, each as (parent, child)."""
    forbid: tuple[Edge, ...] = ()
    """Edges that may not be there."""
    cuts: dict[str, tuple[float, ...]] = Field(default={})
    """Where to cut a variable of numbers, as in {age: [50]}. A value on a cut goes below it."""
    bins: int = Field(2, ge=2, le=5)
    """Groups of equal size for the other numbers, cut on each fold's training patients."""
    max_parents: int = Field(3, ge=1, le=4)
    restarts: int = Field(8, ge=0, le=1000)
    """Further climbs from random networks, of which the best is kept."""
    fdr: float = Field(0.1, gt=0, lt=1)
    """False discovery rate of the pairwise tests."""
