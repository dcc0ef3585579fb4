"""The options of `vbiopsy.compare_reconstructions`, which has no command line."""

from typing import Annotated

from pydantic import Field

from vbiopsy.apps.generator.comparison.settings import Comparison
from vbiopsy.core.option import Option
from vbiopsy.core.space import FeatureSpace
from vbiopsy.inputs.options import Group, Images, Labels, Mpp
from vbiopsy.runs.options import Device, Options, Out, Seed


class CompareOptions(Options):
    """Train four methods of redrawing tiles on four fifths of the patients, and measure them on the rest.

    Repeat the call to resume.
    """

    COMMAND = "compare_reconstructions"

    tiles: Images
    out: Out
    space: Annotated[FeatureSpace, Option(python_only=True)]
    """The extractor and the size of tiles, such as a pack's `space`. It must have no stain normalization."""
    labels: Labels = None
    group: Group = None
    mpp: Annotated[Mpp, Field(gt=0)] = None
    referee: Annotated[FeatureSpace | None, Option(python_only=True)] = None
    """A second feature space, on which nothing is trained. It adds its own feature L1 and KID."""
    comparison: Comparison
    seed: Seed
    device: Device

    @classmethod
    def where_described(cls) -> str:
        return "docs/reference/generator.md"
