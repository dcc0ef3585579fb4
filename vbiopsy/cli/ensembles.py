"""`vbiopsy train ensemble`, `vbiopsy train augmented`, `vbiopsy classify` and `vbiopsy cores`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vbiopsy
from vbiopsy.cli import options, tile_options
from vbiopsy.cli.options import Mpp, Roi
from vbiopsy.runs.present import finish

Sensitivity = Annotated[
    float | None, Option(help="Fix thresholds at this sensitivity.", show_default="Youden's threshold")
]
Threshold = Annotated[float | None, Option(help="Use this threshold instead; 0.5 with votes is the majority.")]


def train_ensemble(
    tiles: tile_options.Images,
    out: options.Out,
    labels: tile_options.Labels = None,
    target: tile_options.Target = None,
    group: tile_options.Group = None,
    positive: tile_options.Positive = None,
    members: Annotated[int | None, Option(metavar="N", help="Classifiers in the ensemble.", show_default="5")] = None,
    subsets: Annotated[
        str | None, Option(metavar="folds|balanced", help="What each member learns from.", show_default="folds")
    ] = None,
    combine: Annotated[
        str | None, Option(metavar="average|vote", help="How members, then tiles, are joined.", show_default="average")
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", help="0 for no cross-validation.", show_default="5")] = None,
    sensitivity: Sensitivity = None,
    threshold: Threshold = None,
    backbone: tile_options.Backbone = None,
    weights: tile_options.Weights = None,
    start: Annotated[
        Path | None, Option(metavar="DIR", help="An ensemble or classifier whose backbone to start from.")
    ] = None,
    layers: tile_options.Layers = None,
    last_stages: tile_options.LastStages = None,
    epochs: tile_options.Epochs = None,
    batch: tile_options.Batch = None,
    learning_rate: tile_options.LearningRate = None,
    weight_decay: tile_options.WeightDecay = None,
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
    """Train several tile classifiers as one.

    They are cross-validated by patient, and written to DIR/ensemble.
    """
    finish(vbiopsy.train_ensemble(**locals()))


def train_augmented(
    tiles: tile_options.Images,
    positive: Annotated[str, Option(metavar="CLASS", help="The aggressive class.")],
    generator_saw: Annotated[
        str,
        Option(
            metavar="nobody|TABLE|DIR",
            help="The patients, or the images, that trained the pack's generator. They are never tested.",
        ),
    ],
    out: options.Out,
    labels: tile_options.Labels = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="What to learn.", show_default="label")] = None,
    group: tile_options.Group = None,
    pack: options.Pack = None,
    patches: Annotated[
        int | None,
        Option(metavar="N", help="Generated patches to keep.", show_default="as many as the real aggressive"),
    ] = None,
    candidates: Annotated[float | None, Option(help="Patches drawn for each that is kept.", show_default="2")] = None,
    folds: Annotated[int | None, Option(metavar="N", help="Folds of the patients to test.", show_default="5")] = None,
    sensitivity: Sensitivity = None,
    threshold: Threshold = None,
    backbone: tile_options.Backbone = None,
    weights: tile_options.Weights = None,
    layers: Annotated[str | None, Option(metavar="head|last|all", help="What learns.", show_default="last")] = None,
    last_stages: tile_options.LastStages = None,
    epochs: tile_options.Epochs = None,
    batch: tile_options.Batch = None,
    learning_rate: tile_options.LearningRate = None,
    weight_decay: tile_options.WeightDecay = None,
    stain: tile_options.Stain = None,
    tile_px: Annotated[
        int | None, Option(help="A tile's side in pixels.", show_default="the pack's, up to 224")
    ] = None,
    tile_um: Annotated[float | None, Option(help="A tile's side in µm.", show_default="the pack's")] = None,
    mpp: Mpp = None,
    roi: Roi = None,
    max_tiles: tile_options.MaxTiles = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Test whether generated patches help a classifier.

    One is tuned with patches of the aggressive class and one without. The first is written to DIR/ensemble.
    """
    finish(vbiopsy.train_augmented(**locals()))


def classify(
    input: Annotated[Path, Argument(metavar="INPUT", help="A tile or slide, or a folder of one of those kinds.")],
    classifier: Annotated[
        Path, Option(metavar="DIR", help="What `train ensemble`, `augmented` or `classifier` wrote.")
    ],
    out: options.Out,
    labels: tile_options.Labels = None,
    group: tile_options.Group = None,
    heatmap: options.Heatmap = None,
    no_heatmaps: options.NoHeatmaps = False,
    roi: Roi = None,
    mpp: Mpp = None,
    tile_um: Annotated[float | None, Option(help="A tile's side in µm.", show_default="as in training")] = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Score tiles or slides with a saved classifier or ensemble.

    It writes scores, calls and heat maps, and the accuracy if there are labels.
    """
    given = dict(locals())
    from vbiopsy.apps.classifiers.classify import classify

    del given["heatmap"], given["no_heatmaps"]
    finish(classify(**given, heatmaps=[] if no_heatmaps else heatmap or None))


def cores(
    cores: Annotated[Path, Argument(metavar="CORES", help="A folder with an image of each tissue core.")],
    out: options.Out,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="A good core, whose colors the rest are given.")
    ] = None,
    labels: tile_options.Labels = None,
    group: tile_options.Group = None,
    tile_px: Annotated[int | None, Option(help="A patch's side in pixels.", show_default="256")] = None,
    overlap: Annotated[float | None, Option(help="Share that neighbors have in common.", show_default="0.5")] = None,
    min_tissue: Annotated[float | None, Option(help="Least share of tissue in a patch.", show_default="0.5")] = None,
) -> None:
    """Cut tissue cores into patches for training.

    It finds the tissue, matches histograms, and writes DIR/patches.
    """
    finish(vbiopsy.prepare_cores(**locals()))
