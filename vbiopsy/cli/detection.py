"""`vbiopsy train detector` and `vbiopsy detect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vbiopsy
from vbiopsy.cli import options, tile_options
from vbiopsy.runs.present import finish

Slides = Annotated[Path, Argument(metavar="SLIDES", help="Whole slides, or their bags from `vbiopsy embed`.")]
Mpp = Annotated[float | None, Option(help="µm per pixel, overriding the headers.")]


def train_detector(
    slides: Slides,
    out: options.Out,
    labels: tile_options.Labels = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="Tells whether a slide holds tumor.", show_default="label")
    ] = None,
    group: tile_options.Group = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The value that means tumor.", show_default="tumor, yes, 1")
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", help="Folds, each giving a member.", show_default="5")] = None,
    mpp: Mpp = None,
    pack: options.Pack = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Learn to find tumor from slides labelled tumor or normal.

    It is written to DIR/detector.
    """
    finish(vbiopsy.train_detector(**locals()))


def detect(
    slides: Slides,
    detector: Annotated[Path, Option(metavar="DIR", help="What `train detector` wrote.")],
    out: options.Out,
    threshold: Annotated[
        float | None, Option(help="A slide, and a tile on it, must be above this.", show_default="0.5")
    ] = None,
    mpp: Mpp = None,
    pack: options.Pack = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Outline the tumor on slides. DIR/annotations serves as a cohort's `roi`, or as --roi."""
    finish(vbiopsy.detect(**locals()))
