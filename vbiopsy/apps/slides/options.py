"""The options of the commands on slides."""

from typing import Annotated

from vbiopsy.core.option import Option
from vbiopsy.inputs.options import Heatmaps, Input, Mpp, NoHeatmaps, Roi
from vbiopsy.runs.options import Device, Options, Out, PackName, Tissue


class ScoreOptions(Options):
    """Score features, tiles, slides or bags with a pack.

    The tiles of a slide or bag are pooled by attention, and slides get heat maps of it.
    """

    COMMAND = "score"

    input: Input
    out: Out
    pack: PackName
    tissue: Annotated[Tissue, Option(default="all")]
    """Only this tissue's scores, such as breast."""
    roi: Roi = None
    mpp: Mpp = None
    heatmaps: Heatmaps = None
    no_heatmaps: NoHeatmaps = False
    device: Device
