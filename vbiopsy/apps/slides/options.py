"""The options of the commands on slides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from vbiopsy.core.option import Option
from vbiopsy.inputs.options import ExtractorName, Group, Heatmaps, Input, Labels, Mpp, NoHeatmaps, Roi, TilePx, TileUm
from vbiopsy.runs.options import Device, Options, Out, PackName, Seed, Tissue, Workers
from vbiopsy.scoring.settings import TUMOR_THRESHOLD, ScorerSettings

Slides = Annotated[Path, Option("SLIDES", "Whole slides, or their bags from `vbiopsy embed`.", argument=True)]
SlideMpp = Annotated[Mpp, Option(help="The µm per pixel, overriding the headers.")]


class EmbedOptions(Options):
    """Turn slides or tiles into bags of features.

    There is a bag for each slide, each folder of tiles, or each patient of a cohort table. A thumbnail shows each
    slide's kept tiles. Repeating the command redoes only what failed or changed.
    """

    COMMAND = "embed"
    SECTIONS = ("histology", "executor")

    input: Annotated[Input, Option(help="A slide, a tile, a folder of either, or a cohort table.", table="of files")]
    out: Out
    pack: PackName
    extractor: ExtractorName = None
    tile_um: TileUm = None
    tile_px: TilePx = None
    roi: Roi = None
    mpp: Mpp = None
    device: Device
    workers: Annotated[Workers, Option(default="1, on all cores")]
    """How many bags are made at once."""


class ReconstructOptions(Options):
    """Draw synthetic tiles from features, beside any real ones.

    It draws every row of a table and every tile of a folder; of a slide or bag, the mean and some of the tiles.
    """

    COMMAND = "reconstruct"

    input: Input
    out: Out
    pack: PackName
    roi: Roi = None
    mpp: Mpp = None
    max_tiles: NonNegativeInt = 100
    """At most this many tiles of each slide or bag are drawn, beside its mean."""
    device: Device


class ScoreOptions(Options):
    """Score features, tiles, slides or bags with a pack.

    The tiles of a slide or bag are pooled, by attention where the scorer has any. Slides get heat maps.
    """

    COMMAND = "score"
    FITS_IN_MEMORY = True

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


class TrainScorersOptions(Options):
    """Fit and cross-validate scorers.

    DIR/pack is a copy of the pack with them added.
    """

    COMMAND = "train scorers"
    SECTIONS = ("histology", "scorers")

    bags: Annotated[Path, Option("BAGS", argument=True, table="of values")]
    """A folder of bags, or a table with one vector a slide."""
    out: Out
    labels: Annotated[Path | None, Option("TABLE")] = None
    """A table with a row for each patient or slide and a column of numbers or classes for each target. Cells may be
    empty."""
    targets: Annotated[
        tuple[str, ...], Option("COLUMN", default="every usable column but follow-up times", flags=("--target",))
    ] = ()
    """A column of the labels to learn."""
    classes: Annotated[tuple[str, ...], Option("COLUMN")] = ()
    """A column whose numbers are classes, such as grades 1, 2 and 3."""
    expression: Annotated[Path | None, Option("TABLE")] = None
    """A table of gene expression, from which the signatures of --gmt are computed and then learned."""
    gmt: Annotated[Path | None, Option("FILE")] = None
    """A GMT file with the genes of each signature."""
    patients: Annotated[Path | None, Option("TABLE")] = None
    """A table that gives each patient's `slide` and site, where the labels lack them."""
    by_site: Annotated[str | None, Option("COLUMN")] = None
    """Hold out whole sites, which this column names, instead of patients."""
    tissue: Annotated[str | None, Option("NAME")] = None
    """Mark the scores as this tissue's, and name them <tissue>_<column>."""
    passing_only: bool = False
    """Keep only the targets that pass cross-validation. Choosing them so flatters their figures."""
    higher_means: Annotated[Mapping[str, str], Option("COLUMN=WORDS")] = {}
    """What a higher value of a column means, where its name does not tell."""
    scorers: Annotated[ScorerSettings, Option(sets="scorers")]
    pack: PackName
    seed: Seed
    device: Device

    @model_validator(mode="after")
    def _has_targets(self) -> Self:
        names_columns = self.targets or self.classes
        if bool(self.expression) != bool(self.gmt) or not (self.labels or (self.expression and not names_columns)):
            raise ValueError("give the targets as --labels TABLE, as --expression TABLE with --gmt FILE, or both")
        return self


class TrainDetectorOptions(Options):
    """Learn to find tumor from slides labelled tumor or normal.

    Each fold of cross-validation gives a member of the detector, which is written to DIR/detector.
    """

    COMMAND = "train detector"
    SECTIONS = ("histology", "scorers")

    slides: Slides
    out: Out
    labels: Labels = None
    target: Annotated[str | None, Option("COLUMN", default="label")] = None
    """The column of the labels that tells whether a slide holds tumor."""
    group: Group = None
    positive: Annotated[str | None, Option("CLASS", default="tumor, yes, 1 and the like")] = None
    """The value in that column that means tumor."""
    mpp: SlideMpp = None
    scorers: Annotated[ScorerSettings, Option(sets="scorers", without=("method", "repeats", "fdr", "penalty"))]
    pack: PackName
    seed: Seed
    device: Device


class DetectOptions(Options):
    """Outline the tumor on slides.

    DIR/annotations serves as a cohort's `roi`, or as --roi. A slide without tumor gets no file there.
    """

    COMMAND = "detect"

    slides: Slides
    detector: Annotated[Path, Option("DIR")]
    """What `train detector` wrote."""
    out: Out
    threshold: float = Field(TUMOR_THRESHOLD, gt=0, lt=1)
    """A tile is outlined if its probability of tumor and that of its slide are both above this."""
    mpp: SlideMpp = None
    pack: PackName
    device: Device
