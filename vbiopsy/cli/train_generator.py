"""`vbiopsy train generator`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli.options import ConfigFile, Device, Out, Seed
from vbiopsy.cli.present import finish
from vbiopsy.gan.settings import DEFAULT_EXTRACTOR, GeneratorTraining, TileGeometry


def _option(name: str) -> object:
    field = (GeneratorTraining.model_fields | TileGeometry.model_fields)[name]
    return Option(help=field.description, show_default=field.default is not None and str(field.default))


def generator(
    tiles: Annotated[Path, Argument(metavar="TILES", help="A folder of H&E images, at any depth.")],
    out: Out,
    extractor: Annotated[str, Option(help="A published extractor, or timm:<model>.")] = DEFAULT_EXTRACTOR,
    tile_um: Annotated[float | None, _option("tile_um")] = None,
    tile_px: Annotated[int | None, _option("tile_px")] = None,
    input_px: Annotated[int | None, _option("input_px")] = None,
    mpp: Annotated[float | None, _option("mpp")] = None,
    recipe: Annotated[str | None, _option("recipe")] = None,
    images: Annotated[int | None, _option("images")] = None,
    batch: Annotated[int | None, _option("batch")] = None,
    pool: Annotated[int | None, _option("pool")] = None,
    stain_variation: Annotated[float | None, _option("stain_variation")] = None,
    feature_weight: Annotated[float | None, _option("feature_weight")] = None,
    half_precision: Annotated[bool | None, _option("half_precision")] = None,
    checkpoint_images: Annotated[int | None, _option("checkpoint_images")] = None,
    critic_weights: Annotated[
        Path | None, Option(metavar="FILE", help="A local copy of timm's resnet18.a1_in1k, for the fast recipe.")
    ] = None,
    config: ConfigFile = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Train a generator on tiles, and write it as the pack DIR/pack. Repeat the command to resume."""
    from vbiopsy.workflows.training.generator import train_generator

    finish(
        train_generator(
            tiles,
            out=out,
            extractor=extractor,
            tile_um=tile_um,
            tile_px=tile_px,
            input_px=input_px,
            mpp=mpp,
            recipe=recipe,
            images=images,
            batch=batch,
            pool=pool,
            stain_variation=stain_variation,
            feature_weight=feature_weight,
            half_precision=half_precision,
            checkpoint_images=checkpoint_images,
            critic_weights=critic_weights,
            config=config,
            seed=seed,
            device=device,
        )
    )
