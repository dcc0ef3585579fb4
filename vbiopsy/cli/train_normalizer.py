"""`vbiopsy train normalizer`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

import vbiopsy
from vbiopsy.cli.options import ConfigFile, Device, Mpp, Out, Seed, setting
from vbiopsy.cli.tile_options import TilePx, TileUm
from vbiopsy.gan.normalizer.settings import NormalizerTraining
from vbiopsy.runs.present import finish


def normalizer(
    source: Annotated[Path, Argument(metavar="SOURCE", help="Tiles or slides whose stain is to change.")],
    target: Annotated[Path, Argument(metavar="TARGET", help="Other tiles or slides, with the wanted stain.")],
    out: Out,
    tile_px: TilePx = None,
    tile_um: TileUm = None,
    mpp: Mpp = None,
    steps: Annotated[int | None, setting(NormalizerTraining, "steps")] = None,
    batch: Annotated[int | None, setting(NormalizerTraining, "batch")] = None,
    width: Annotated[int | None, setting(NormalizerTraining, "width")] = None,
    blocks: Annotated[int | None, setting(NormalizerTraining, "blocks")] = None,
    learning_rate: Annotated[float | None, setting(NormalizerTraining, "learning_rate")] = None,
    cycle_weight: Annotated[float | None, setting(NormalizerTraining, "cycle_weight")] = None,
    identity_weight: Annotated[float | None, setting(NormalizerTraining, "identity_weight")] = None,
    config: ConfigFile = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Train a CycleGAN that gives tiles another laboratory's stain.

    It is written to DIR/normalizer. Repeat the command to resume.
    """
    finish(vbiopsy.train_normalizer(**locals()))
