"""What a training of tile classifiers begins with: its tiles, the settings of an earlier model, and a trainer."""

from vbiopsy.apps.classifiers.options import (
    LabelledTileOptions,
    TrainAugmentedOptions,
    TrainClassifierOptions,
    TrainEnsembleOptions,
)
from vbiopsy.classifiers.fit import Trainer
from vbiopsy.classifiers.model import ClassifierSpec, TileClassifier
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE, ClassifierSettings, Cutting
from vbiopsy.core.errors import InputError
from vbiopsy.inputs.labelled_tiles import LabelledTiles, read_labelled_tiles


def read_training_tiles(options: LabelledTileOptions, cutting: Cutting) -> LabelledTiles:
    return read_labelled_tiles(
        options.tiles,
        options.labels,
        options.target,
        options.group,
        positive=options.positive,
        cutting=cutting,
        settings=options.config.histology,
        seed=options.config.seed,
        skip=options.out,
    )


def as_at_start(
    options: TrainClassifierOptions | TrainEnsembleOptions, start: ClassifierSpec | None
) -> tuple[ClassifierSettings, Cutting]:
    """The earlier model's tiles, unless another scale or stain is asked for."""
    learning = options.learning
    cutting = options.cutting
    if start is None:
        return learning, cutting
    if options.weights or options.backbone not in (None, start.backbone):
        raise InputError(f"--start brings its own backbone, {start.backbone}; leave out --backbone and --weights")
    if cutting.tile_px not in (None, start.tile_px):
        raise InputError(f"the model in --start takes tiles of {start.tile_px} px; leave out --tile-px")
    stain = learning.stain if "stain" in learning.model_fields_set else start.stain
    size = {"tile_px": start.tile_px, "tile_um": cutting.tile_um or start.tile_um}
    return learning.model_copy(update={"stain": stain}), cutting.model_copy(update=size)


def new_trainer(
    options: TrainClassifierOptions | TrainEnsembleOptions | TrainAugmentedOptions,
    read: LabelledTiles,
    learning: ClassifierSettings,
    start: TileClassifier | None = None,
) -> Trainer:
    backbone = options.backbone or DEFAULT_BACKBONE
    return Trainer(
        backbone,
        read.tiles,
        read.labels,
        learning,
        options.device,
        start,
        groups=read.groups,
        weights=options.weights,
        tile_um=read.tile_um,
    )
