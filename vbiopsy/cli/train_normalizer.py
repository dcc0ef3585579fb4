"""`vbiopsy train normalizer`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli.options import ConfigFile, Device, Out, Seed
from vbiopsy.cli.present import finish
from vbiopsy.cli.scoring import Mpp
from vbiopsy.cli.tile_options import TilePx, TileUm
from vbiopsy.gan.normalizer.settings import NormalizerTraining


def _option(name: str) -> object:
    field = NormalizerTraining.model_fields[name]
    return Option(help=field.description, show_default=str(field.default))


def normalizer(
    source: Annotated[Path, Argument(metavar="SOURCE", help="Tiles or slides whose stain is to change.")],
    target: Annotated[Path, Argument(metavar="TARGET", help="Other tiles or slides, with the wanted stain.")],
    out: Out,
    tile_px: TilePx = None,
    tile_um: TileUm = None,
    mpp: Mpp = None,
    steps: Annotated[int | None, _option("steps")] = None,
    batch: Annotated[int | None, _option("batch")] = None,
    width: Annotated[int | None, _option("width")] = None,
    blocks: Annotated[int | None, _option("blocks")] = None,
    rate: Annotated[float | None, _option("rate")] = None,
    cycle_weight: Annotated[float | None, _option("cycle_weight")] = None,
    identity_weight: Annotated[float | None, _option("identity_weight")] = None,
    config: ConfigFile = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Train a CycleGAN that gives one laboratory's tiles another's stain. Repeat the command to resume."""
    from vbiopsy.workflows.training.normalizer import train_normalizer

    finish(
        train_normalizer(
            source,
            target,
            out=out,
            tile_px=tile_px,
            tile_um=tile_um,
            mpp=mpp,
            steps=steps,
            batch=batch,
            width=width,
            blocks=blocks,
            rate=rate,
            cycle_weight=cycle_weight,
            identity_weight=identity_weight,
            config=config,
            seed=seed,
            device=device,
        )
    )
