"""`vbiopsy train segmenter`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli import options
from vbiopsy.runs.present import finish


def train_segmenter(
    out: options.Out,
    cohort: Annotated[
        Path | None, Argument(metavar="[COHORT]", help="Cohort table with masks; without one, studies are simulated.")
    ] = None,
    steps: Annotated[int | None, Option(help="Optimizer steps in all.", show_default="2000")] = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
    workers: options.Workers = None,
) -> None:
    """Train a tumor segmenter.

    Dice and HD95 are measured on held-out patients. Repeat the command to resume.
    """
    from vbiopsy.apps.segmenter.train import train_segmenter

    finish(train_segmenter(cohort, out=out, steps=steps, config=config, seed=seed, device=device, workers=workers))
