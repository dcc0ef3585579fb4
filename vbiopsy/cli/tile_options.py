"""Options of the commands that read labelled tiles or train a tile classifier."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.classifiers.settings import DEFAULT_BACKBONE

Images = Annotated[
    Path, Argument(metavar="TILES", help="A folder of tiles, of larger images (with --mpp) or of slides.")
]
Labels = Annotated[
    Path | None,
    Option(metavar="TABLE", help="A row for each file, slide or patient.", show_default="labels.csv, else subfolders"),
]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Names the patient; `file` if each is one.", show_default="patient, case or slide"),
]
Positive = Annotated[str | None, Option(metavar="CLASS", help="Learn this class against the rest.")]
Weights = Annotated[Path | None, Option(metavar="FILE", help="The backbone's weights, instead of the hub's.")]
Layers = Annotated[str | None, Option(metavar="head|last|all", help="What learns.", show_default="head")]
Backbone = Annotated[str | None, Option(metavar="timm:NAME", help="Any timm model.", show_default=DEFAULT_BACKBONE)]
Start = Annotated[Path | None, Option(metavar="DIR", help="A classifier whose backbone to start from.")]
LastStages = Annotated[int | None, Option(help="Stages that --layers last tunes.", show_default="1")]
Epochs = Annotated[float | None, Option(help="Passes over the tiles, in tuning.", show_default="3")]
Batch = Annotated[int | None, Option(help="Tiles in a step of tuning.", show_default="32")]
LearningRate = Annotated[float | None, Option(help="AdamW's, in tuning.", show_default="1e-4")]
WeightDecay = Annotated[float | None, Option(help="AdamW's, in tuning.", show_default="1e-5")]
Balance = Annotated[bool, Option(help="Weigh classes alike, and patients alike.")]
Augment = Annotated[bool, Option(help="Flip and turn the tiles.")]
Stain = Annotated[str | None, Option(metavar="reinhard|macenko", help="Normalize the stain.")]
TilePx = Annotated[int | None, Option(help="A tile's side in pixels.", show_default="the images', up to 224")]
TileUm = Annotated[float | None, Option(help="A tile's side in µm.", show_default="400 for slides")]
MaxTiles = Annotated[int | None, Option(help="Tiles cut from each slide or image.", show_default="256")]
Target = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="What to learn; may be repeated.", show_default="label")
]
