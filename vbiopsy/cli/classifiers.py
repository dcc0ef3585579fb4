"""`vbiopsy train classifier` and `vbiopsy evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import vbiopsy
from vbiopsy.classifiers.settings import JUDGING_BACKBONE
from vbiopsy.cli import options, tile_options
from vbiopsy.cli.options import Mpp, Roi
from vbiopsy.runs.present import finish


def train_classifier(
    tiles: tile_options.Images,
    out: options.Out,
    labels: tile_options.Labels = None,
    target: tile_options.Target = None,
    group: tile_options.Group = None,
    positive: tile_options.Positive = None,
    folds: Annotated[int | None, Option(metavar="N", help="0 for no cross-validation.", show_default="5")] = None,
    recipe: Annotated[str | None, Option(metavar="default|paper", help="`paper` tunes all of Xception.")] = None,
    backbone: tile_options.Backbone = None,
    weights: tile_options.Weights = None,
    start: tile_options.Start = None,
    layers: tile_options.Layers = None,
    last_stages: tile_options.LastStages = None,
    epochs: tile_options.Epochs = None,
    batch: tile_options.Batch = None,
    learning_rate: tile_options.LearningRate = None,
    weight_decay: tile_options.WeightDecay = None,
    balance: tile_options.Balance = True,
    augment: tile_options.Augment = True,
    stain: tile_options.Stain = None,
    tile_px: tile_options.TilePx = None,
    tile_um: tile_options.TileUm = None,
    mpp: Mpp = None,
    roi: Roi = None,
    max_tiles: tile_options.MaxTiles = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Train a tile classifier on patients' labels.

    It is cross-validated by patient, and written to DIR/classifier.
    """
    finish(vbiopsy.train_classifier(**locals()))


def evaluate(
    tiles: tile_options.Images,
    out: options.Out,
    pack: options.Pack = None,
    training: Annotated[
        Path | None, Option(metavar="DIR", help="What the generator was trained on, for the baselines and copies.")
    ] = None,
    labels: tile_options.Labels = None,
    cohort: Annotated[str | None, Option(metavar="COLUMN", help="Give the tables for each value of this.")] = None,
    group: tile_options.Group = None,
    target: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Cross-validate a classifier of this on real and redrawn tiles; may be repeated."
        ),
    ] = None,
    positive: tile_options.Positive = None,
    classifier: Annotated[Path | None, Option(metavar="DIR", help="Use this saved classifier instead.")] = None,
    folds: Annotated[int | None, Option(metavar="N", help="Folds for --target.", show_default="3")] = None,
    layers: tile_options.Layers = None,
    backbone: Annotated[
        str | None, Option(metavar="timm:NAME", help="For KID, FID and --target.", show_default=JUDGING_BACKBONE)
    ] = None,
    weights: tile_options.Weights = None,
    sample: Annotated[int | None, Option(help="Most tiles, spread over the patients.", show_default="2000")] = None,
    training_sample: Annotated[int | None, Option(help="Most training tiles.", show_default="5000")] = None,
    mpp: Mpp = None,
    roi: Roi = None,
    training_mpp: Annotated[float | None, Option(help="As --mpp, for --training.")] = None,
    training_roi: Annotated[Path | None, Option(metavar="PATH", help="As --roi, for --training.")] = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Judge a pack's generator on real tiles.

    It measures feature error, classifier agreement, KID and FID, and looks for copies and artifacts.
    """
    finish(vbiopsy.evaluate(**locals()))
