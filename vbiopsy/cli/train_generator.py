"""`vbiopsy train generator`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli.options import ConfigFile, Device, Out, Roi, Seed, setting
from vbiopsy.gan.settings import DEFAULT_EXTRACTOR, GeneratorTraining, TileGeometry
from vbiopsy.runs.present import finish


def generator(
    tiles: Annotated[
        Path, Argument(metavar="INPUT", help="A folder of slides, H&E images or TFRecords; a slide; or a cohort table.")
    ],
    out: Out,
    pack: Annotated[
        str | None, Option(metavar="P", help="A pack to fine-tune. It keeps its feature space and scorers.")
    ] = None,
    extractor: Annotated[
        str | None,
        Option(metavar="NAME", help="A published extractor, or timm:<model>.", show_default=DEFAULT_EXTRACTOR),
    ] = None,
    tile_um: Annotated[float | None, setting(TileGeometry, "tile_um")] = None,
    tile_px: Annotated[int | None, setting(TileGeometry, "tile_px")] = None,
    input_px: Annotated[int | None, setting(TileGeometry, "input_px")] = None,
    stain: Annotated[str | None, setting(TileGeometry, "stain")] = None,
    roi: Roi = None,
    mpp: Annotated[float | None, setting(TileGeometry, "mpp")] = None,
    recipe: Annotated[str | None, setting(GeneratorTraining, "recipe")] = None,
    images: Annotated[int | None, setting(GeneratorTraining, "images")] = None,
    batch: Annotated[int | None, setting(GeneratorTraining, "batch")] = None,
    micro_batch: Annotated[int | None, setting(GeneratorTraining, "micro_batch")] = None,
    pool: Annotated[int | None, setting(GeneratorTraining, "pool")] = None,
    stain_variation: Annotated[float | None, setting(GeneratorTraining, "stain_variation")] = None,
    learning_rate: Annotated[float | None, setting(GeneratorTraining, "learning_rate")] = None,
    half_precision: Annotated[bool | None, setting(GeneratorTraining, "half_precision")] = None,
    checkpoint_images: Annotated[int | None, setting(GeneratorTraining, "checkpoint_images")] = None,
    patience: Annotated[int | None, setting(GeneratorTraining, "patience")] = None,
    channels: Annotated[str | None, setting(GeneratorTraining, "channels")] = None,
    style_dim: Annotated[int | None, setting(GeneratorTraining, "style_dim")] = None,
    mapping_layers: Annotated[int | None, setting(GeneratorTraining, "mapping_layers")] = None,
    feature_weight: Annotated[float | None, setting(GeneratorTraining, "feature_weight")] = None,
    r1_gamma: Annotated[float | None, setting(GeneratorTraining, "r1_gamma")] = None,
    path_weight: Annotated[float | None, setting(GeneratorTraining, "path_weight")] = None,
    style_mixing: Annotated[float | None, setting(GeneratorTraining, "style_mixing")] = None,
    ada: Annotated[bool | None, setting(GeneratorTraining, "ada")] = None,
    ada_images: Annotated[int | None, setting(GeneratorTraining, "ada_images")] = None,
    critic_weights: Annotated[
        Path | None, Option(metavar="FILE", help="A local copy of timm's resnet18.a1_in1k, for the fast recipe.")
    ] = None,
    config: ConfigFile = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Train or fine-tune a generator.

    It is written as the pack DIR/pack, and DIR/progress/index.html shows how it goes. Repeat the command to resume.

    \b
    For several GPUs:
    torchrun --nproc-per-node gpu --no-python vbiopsy train generator ...
    """
    options = dict(locals())  # The function takes each under the same name.
    from vbiopsy.apps.generator.train import train_generator

    if (result := train_generator(**options)).rank == 0:
        finish(result)
