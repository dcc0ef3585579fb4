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
    tiles: Annotated[
        Path, Argument(metavar="INPUT", help="A folder of slides, H&E images or TFRecords; a slide; or a cohort table.")
    ],
    out: Out,
    pack: Annotated[
        str | None, Option(metavar="P", help="A pack to fine-tune. It keeps its feature space and scorers.")
    ] = None,
    extractor: Annotated[
        str | None, Option(help="A published extractor, or timm:<model>.", show_default=DEFAULT_EXTRACTOR)
    ] = None,
    tile_um: Annotated[float | None, _option("tile_um")] = None,
    tile_px: Annotated[int | None, _option("tile_px")] = None,
    input_px: Annotated[int | None, _option("input_px")] = None,
    stain: Annotated[str | None, _option("stain")] = None,
    roi: Annotated[
        Path | None, Option(metavar="PATH", help="Annotation file, or a folder of them named as the slides are.")
    ] = None,
    mpp: Annotated[float | None, _option("mpp")] = None,
    recipe: Annotated[str | None, _option("recipe")] = None,
    images: Annotated[int | None, _option("images")] = None,
    batch: Annotated[int | None, _option("batch")] = None,
    micro_batch: Annotated[int | None, _option("micro_batch")] = None,
    pool: Annotated[int | None, _option("pool")] = None,
    stain_variation: Annotated[float | None, _option("stain_variation")] = None,
    learning_rate: Annotated[float | None, _option("learning_rate")] = None,
    half_precision: Annotated[bool | None, _option("half_precision")] = None,
    checkpoint_images: Annotated[int | None, _option("checkpoint_images")] = None,
    patience: Annotated[int | None, _option("patience")] = None,
    channels: Annotated[str | None, _option("channels")] = None,
    style_dim: Annotated[int | None, _option("style_dim")] = None,
    mapping_layers: Annotated[int | None, _option("mapping_layers")] = None,
    feature_weight: Annotated[float | None, _option("feature_weight")] = None,
    r1_gamma: Annotated[float | None, _option("r1_gamma")] = None,
    path_weight: Annotated[float | None, _option("path_weight")] = None,
    style_mixing: Annotated[float | None, _option("style_mixing")] = None,
    ada: Annotated[bool | None, _option("ada")] = None,
    ada_images: Annotated[int | None, _option("ada_images")] = None,
    critic_weights: Annotated[
        Path | None, Option(metavar="FILE", help="A local copy of timm's resnet18.a1_in1k, for the fast recipe.")
    ] = None,
    config: ConfigFile = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Train or fine-tune a generator, and write it as the pack DIR/pack.

    DIR/progress/index.html shows how it goes. Repeat the command to resume. For several GPUs:
    torchrun --nproc-per-node gpu --no-python vbiopsy train generator ...
    """
    options = dict(locals())  # The function takes each under the same name.
    from vbiopsy.workflows.training.generator import train_generator

    if (result := train_generator(**options)).rank == 0:
        finish(result)
