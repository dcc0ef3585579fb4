"""`vbiopsy train detector` and `vbiopsy detect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli import options, tile_options
from vbiopsy.cli.present import finish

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
    """Learn to find tumor from slides that are only labelled as tumor or normal, and write DIR/detector."""
    given = dict(locals())
    from vbiopsy.workflows.detection.train import train_detector

    finish(train_detector(**given))


def detect(
    slides: Slides,
    detector: Annotated[Path, Option(metavar="DIR", help="What `train detector` wrote.")],
    out: options.Out,
    threshold: Annotated[float | None, Option(help="A tile above it is tumor.", show_default="0.5")] = None,
    mpp: Mpp = None,
    pack: options.Pack = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Outline the tumor on slides. DIR/annotations serves as a cohort's `roi`, or as --roi."""
    given = dict(locals())
    from vbiopsy.workflows.detection.detect import detect

    finish(detect(**given))
