"""The options of `vbiopsy evaluate`."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from vbiopsy.classifiers.settings import JUDGING_BACKBONE, Layers
from vbiopsy.core.option import Option
from vbiopsy.inputs.options import Group, Images, Labels, Mpp, Roi
from vbiopsy.runs.options import Device, Options, Out, PackName, Seed

LEAST_TILES = 8
MOST_TILES = 100_000


class EvaluateOptions(Options):
    """Judge a pack's generator on real tiles that it has never seen.

    It measures feature error, classifier agreement, KID and FID, and looks for copies and artifacts.
    """

    COMMAND = "evaluate"

    tiles: Images
    out: Out
    pack: PackName
    training: Annotated[Path | None, Option("DIR")] = None
    """What the generator was trained on, for the baselines and the search for copies."""
    labels: Labels = None
    cohort: Annotated[str | None, Option("COLUMN")] = None
    """Give the tables for each value of this column. Where there is no table, `folder` stands for the subfolders."""
    group: Group = None
    target: Annotated[tuple[str, ...], Option("COLUMN")] = ()
    """Cross-validate a classifier of this column on real and redrawn tiles."""
    positive: Annotated[str | None, Option("CLASS")] = None
    """That classifier learns this class against the rest."""
    classifier: Annotated[Path | None, Option("DIR")] = None
    """Use this saved classifier instead of training one."""
    folds: int = Field(3, ge=2)
    """The number of folds in which the classifier of --target is cross-validated."""
    layers: Layers = "head"
    """What learns in that classifier: the head alone, also the backbone's last stage, or everything."""
    backbone: Annotated[str, Option("timm:NAME")] = JUDGING_BACKBONE
    """The network whose features give KID and FID, and on which the classifier of --target is built."""
    weights: Annotated[Path | None, Option("FILE")] = None
    """The backbone's weights, instead of the hub's."""
    sample: int = Field(2000, ge=LEAST_TILES, le=MOST_TILES)
    """At most this many tiles are redrawn, spread evenly over the patients."""
    training_sample: int = Field(5000, ge=1, le=MOST_TILES)
    """At most this many training tiles are read, spread evenly over their files."""
    mpp: Annotated[Mpp, Field(gt=0)] = None
    roi: Roi = None
    training_mpp: PositiveFloat | None = None
    """As --mpp, for the images of --training."""
    training_roi: Path | None = None
    """As --roi, for the slides of --training."""
    seed: Seed
    device: Device

    @model_validator(mode="after")
    def _positive_is_used(self) -> Self:
        if self.positive and (self.classifier or not self.target):
            raise ValueError("--positive is for a classifier trained here; give --target alone, or leave it out")
        return self
