"""Settings for the Bayesian network."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from pydantic import Field

from vbiopsy.core.errors import InputError
from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings

Edge = tuple[str, str]


def _typed_edges(flag: str, texts: Sequence[str]) -> list[list[str]]:
    edges = [[name.strip() for name in text.split("->")] for text in texts]
    for text, names in zip(texts, edges, strict=True):
        if len(names) != 2 or not all(names):
            raise InputError(f"{flag} got {text!r}; write the parent and the child in quotes, as 'grade->size'")
    return edges


class NetworkSettings(Settings):
    roots: Annotated[tuple[str, ...], Option("COLUMN", flags=("--root",))] = ()
    """A variable that can only be a parent, such as age. The outcome can only be a child."""
    require: Annotated[tuple[Edge, ...], Option("'A->B'", parse=partial(_typed_edges, "--require"))] = ()
    """An edge that must be there. In Python, each is a pair of the parent and the child."""
    forbid: Annotated[tuple[Edge, ...], Option("'A->B'", parse=partial(_typed_edges, "--forbid"))] = ()
    """An edge that may not be there. In Python, each is a pair of the parent and the child."""
    cuts: Annotated[dict[str, tuple[float, ...]], Option(flags=("--cut",))] = Field(default={})
    """Where to cut a variable of numbers, as age=50, or {"age": [50]} in Python. A value on a cut goes below it."""
    bins: int = Field(2, ge=2, le=5)
    """The other numbers are cut into this many groups of equal size, on each fold's training patients."""
    max_parents: int = Field(3, ge=1, le=4)
    """The most parents that a variable may have."""
    restarts: int = Field(8, ge=0, le=1000)
    """The search starts again from this many random networks, and the best result is kept."""
    fdr: float = Field(0.1, gt=0, lt=1)
    """The false discovery rate of the tests between pairs of variables."""
