"""The options of the commands that train and apply tile classifiers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from vbiopsy.apps.classifiers.ensemble.settings import AugmentationSettings, EnsembleSettings, Folds
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE, PAPER_RECIPE, ClassifierSettings, Cutting, Layers, TileSide
from vbiopsy.core.option import Option
from vbiopsy.inputs.options import Group, Heatmaps, Images, Labels, Mpp, NoHeatmaps, Roi
from vbiopsy.runs.options import Device, Options, Out, PackName, Seed

_OF_TUNING = ("batch", "epochs", "last_stages", "learning_rate", "weight_decay")

Backbone = Annotated[
    str | None, Option("timm:NAME", "Any timm model, or a published extractor's name.", default=DEFAULT_BACKBONE)
]
Weights = Annotated[
    Path | None,
    Option(
        "FILE",
        "The backbone's weights, instead of the hub's, as safetensors or a torch state dict. They must never have "
        "learned from these patients, which vbiopsy cannot check.",
    ),
]
Targets = Annotated[tuple[str, ...], Option("COLUMN", "The column of the labels to learn.", default="label")]
_one_target = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class Learning(ClassifierSettings):
    @model_validator(mode="after")
    def _all_are_used(self) -> Self:
        changed = self.model_dump(exclude_defaults=True)
        idle = [name for name in _OF_TUNING if name in changed]
        if self.layers == "head" and idle:
            raise ValueError(f"{idle[0]} has no effect on a head alone; give --layers last or all, or leave it out")
        return self


class AugmentedLearning(Learning):
    layers: Layers = Field("last", description=Learning.model_fields["layers"].description)


class PackCutting(Cutting):
    tile_px: Annotated[TileSide | None, Option(default="the pack's, up to 224")] = None
    """A tile's side in pixels."""
    tile_um: Annotated[PositiveFloat | None, Option(default="the pack's")] = None
    """A tile's side in µm."""


class LabelledTileOptions(Options):
    """What the three trainings read."""

    tiles: Images
    out: Out
    labels: Labels = None
    target: Targets = ()
    group: Group = None
    positive: Annotated[str | None, Option("CLASS")] = None
    """Learn this class against the rest."""


class TrainClassifierOptions(LabelledTileOptions):
    """Train a tile classifier on patients' labels.

    It is cross-validated by patient, then trained on everyone and written to DIR/classifier.
    """

    COMMAND = "train classifier"

    folds: Folds = 5
    """The number of folds of cross-validation; 0 skips it."""
    recipe: Literal["default", "paper"] = "default"
    """`paper` tunes all of Xception on tiles of 299 px, in three folds. Other options override it."""
    backbone: Backbone = None
    weights: Weights = None
    start: Annotated[Path | None, Option("DIR")] = None
    """A classifier whose backbone, tile size and stain to start from. Its head is kept only to tune on the same
    targets. Patients whom it learned from cannot be cross-validated."""
    learning: Learning
    cutting: Cutting
    seed: Seed
    device: Device

    @classmethod
    def preset(cls, values: Mapping[str, object]) -> Mapping[str, object]:
        return PAPER_RECIPE if values.get("recipe") == "paper" else {}


class TrainEnsembleOptions(LabelledTileOptions):
    """Train several tile classifiers as one.

    They are cross-validated by patient, and written to DIR/ensemble. Several targets make the ensemble multi-label.
    """

    COMMAND = "train ensemble"

    ensemble: EnsembleSettings
    backbone: Backbone = None
    weights: Weights = None
    start: Annotated[Path | None, Option("DIR")] = None
    """Start from the backbone of this classifier, or of this ensemble's first member, under a new head."""
    learning: Learning
    cutting: Cutting
    seed: Seed
    device: Device


class TrainAugmentedOptions(LabelledTileOptions):
    """Test whether generated patches help a classifier.

    One is tuned with patches of the aggressive class and one without. The first is written to DIR/ensemble.
    """

    COMMAND = "train augmented"

    target: Annotated[Targets, Option(one_text=True), _one_target] = ()
    positive: Annotated[str, Option("CLASS")]
    """The aggressive class, of which patches are generated."""
    generator_saw: Annotated[Path | str, Option("nobody|TABLE|DIR")]
    """A table of the patients, or the folder of the images, that trained the pack's generator; or `nobody`. Those
    patients are never tested."""
    pack: PackName
    augmentation: AugmentationSettings
    backbone: Backbone = None
    weights: Weights = None
    learning: AugmentedLearning
    cutting: PackCutting
    seed: Seed
    device: Device


class ClassifyOptions(Options):
    """Score tiles or slides with a saved classifier or ensemble.

    It writes scores, calls and heat maps, and the accuracy if there are labels. The thresholds are those of training.
    """

    COMMAND = "classify"
    FITS_IN_MEMORY = True

    input: Annotated[Path, Option("INPUT", argument=True)]
    """A tile or slide, or a folder of one of those kinds."""
    classifier: Annotated[Path, Option("DIR")]
    """What `train ensemble`, `train augmented` or `train classifier` wrote."""
    out: Out
    labels: Labels = None
    group: Group = None
    heatmaps: Heatmaps = None
    no_heatmaps: NoHeatmaps = False
    roi: Roi = None
    mpp: Annotated[Mpp, Field(gt=0)] = None
    tile_um: Annotated[PositiveFloat | None, Option(default="as in training")] = None
    """A tile's side in µm."""
    device: Device


class CoresOptions(Options):
    """Cut tissue cores into patches for training.

    It finds the tissue, matches histograms, and writes DIR/patches.
    """

    COMMAND = "cores"
    FUNCTION = "prepare_cores"
    SECTIONS = ()

    cores: Annotated[Path, Option("CORES", argument=True)]
    """A folder with an image of each tissue core."""
    out: Out
    reference: Annotated[Path | None, Option("FILE")] = None
    """The image of a well-stained core, whose colors the others are given."""
    labels: Labels = None
    group: Group = None
    tile_px: TileSide = 256
    """A patch's side in pixels."""
    overlap: float = Field(0.5, ge=0, le=0.9)
    """The share of a patch's side that it has in common with the next."""
    min_tissue: float = Field(0.5, gt=0, le=1)
    """A patch is kept if at least this share of it is tissue."""
