"""The options of `vbiopsy explain` and of `vbiopsy train mapper`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from vbiopsy.apps.explain.counterfactuals.settings import CamSettings, Editing, MapperTraining
from vbiopsy.apps.explain.limits import COMPONENTS, LEAST_AUDITED
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE
from vbiopsy.core.option import Option
from vbiopsy.inputs.options import Group, Input, Labels, Mpp, Roi
from vbiopsy.runs.options import Device, Options, Out, PackName, Seed


def _odd(count: int) -> int:
    if count % 2 == 0:
        raise ValueError("it must be odd, so that the unchanged tile is in the middle")
    return count


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _in_lower_case(name: object) -> str:
    return str(name).lower()


Names = Annotated[tuple[str, ...], AfterValidator(_distinct), Option("NAME")]
StainMethod = Annotated[Literal["reinhard", "macenko"], BeforeValidator(_in_lower_case)]
Steps = Annotated[
    int,
    Field(ge=3, le=201),
    AfterValidator(_odd),
    Option(help="The odd number of tiles along a strip. The picture shows seven; the animation and table have all."),
]
Examples = Annotated[int, Field(ge=1, le=1000), Option(help="How many tiles to start from, chosen at random.")]
Radii = Annotated[float, Field(gt=0, le=5)]
Folds = Annotated[int, Field(ge=2)]
Score = Annotated[str | None, Option("NAME", "The model to explain is this score of the pack.")]
# `Any` stands for the loaded networks, whose classes would bring in torch.
Classifier = Annotated[
    Path | Any,
    Option("DIR", "A model from `vbiopsy train classifier`. Of an ensemble, give one member: DIR/ensemble/member-1."),
]
OwnModel = Annotated[Any, Option(help="Your own network, as a `vbiopsy.TorchModel`.", python_only=True)]

STEPS = 13


class Explains(Options):
    out: Out


class OneModel(Explains):
    """Of the commands that explain a single model."""

    score: Score = None
    classifier: Classifier = None
    model: OwnModel = None
    positive: Annotated[str | None, Option("CLASS", default="the second of two")] = None
    """The class whose probability is explained."""


class ShownModels(Explains):
    """Of the commands in which models only score the tiles that are drawn."""

    score: Names = ()
    """A score of the pack to show for each drawn tile."""
    classifier: Classifier = None
    model: OwnModel = None
    positive: Annotated[Names, Option("CLASS")] = ()
    """A class of the classifier whose probability is shown."""


class ReadsTiles(Explains):
    pack: PackName
    roi: Roi = None
    mpp: Annotated[Mpp, Field(gt=0)] = None
    device: Device


class SamplesTiles(ReadsTiles):
    input: Input
    seed: Seed


class ReadsStudy(Options):
    results: Annotated[Path, Option("RESULTS", argument=True)]
    """The folder that `vbiopsy run` or `vbiopsy crossval` wrote."""
    patient: Annotated[Names, Option("ID")]
    """A patient whose virtual biopsy is explained."""
    study_model: Annotated[Path | None, Option("M", flags=("--model",))] = None
    """The saved model, if the results were made with --model."""
    radiomics: Annotated[Path | None, Option("TABLE")] = None
    """The study's radiomics, for results of `crossval`, which keeps no copy of them."""
    pack: Annotated[Path | str | None, Option("P")] = None
    """The folder of the model's own pack, if it has moved."""
    steps: Steps = STEPS
    device: Device


class TransitionOptions(SamplesTiles, ShownModels):
    """Draw tiles along a label: grade, subtype, a gene.

    Each direction is that of a logistic regression on the features.
    """

    COMMAND = "explain transition"

    positive: Annotated[Names, Option("CLASS", default="the second of two, or each of more")] = ()
    """A class to walk toward, against the rest."""
    labels: Labels = None
    target: Annotated[Names, Option("COLUMN")] = ()
    """A label to walk along. With several, a last row goes along all at once, if each gives one direction."""
    group: Group = None
    directions: Annotated[Path | None, Option("FILE")] = None
    """Walk these saved directions, and fit none; --target picks among them."""
    start: Annotated[Path | None, Option(default="those of INPUT", table="of values")] = None
    """The tiles to start from."""
    examples: Examples = 4
    steps: Steps = STEPS
    reach: float = Field(2.0, gt=0, le=20)
    """How far a strip goes each way, in standard deviations along the direction."""
    folds: Folds = 5
    """How many folds of patients give each direction's held-out AUROC."""


class BetweenOptions(ReadsTiles, ShownModels):
    """Draw the way from one tile to another, and back."""

    COMMAND = "explain between"

    first: Annotated[Path, Option("FIRST", argument=True, table="of values")]
    """The tile to start from. A slide, bag, folder or table stands for its mean."""
    second: Annotated[Path, Option("SECOND", argument=True, table="of values")]
    """The tile to end at, given in the same way."""
    steps: Steps = STEPS


class DescentOptions(SamplesTiles, OneModel):
    """Change tiles toward a model's low and high prediction.

    It descends the gradient through the generator.
    """

    COMMAND = "explain descent"

    examples: Examples = 4
    steps: Steps = STEPS
    reach: Radii = 0.5
    """The length of the path each way, in feature radii."""


class AuditOptions(SamplesTiles, OneModel):
    """Say how much of a model's prediction is stain.

    The audit is repeated after each normalization that is asked for.
    """

    COMMAND = "explain audit"

    normalize: Annotated[tuple[StainMethod, ...], AfterValidator(_distinct)] = ()
    """Also audit the model after this stain normalization."""
    normalizer: Annotated[Path | None, Option("DIR")] = None
    """Also audit the model after this CycleGAN, from `vbiopsy train normalizer`."""
    target: Annotated[str | None, Option("COLUMN")] = None
    """In place of a given model, train one for this label, such as the site, after each normalization."""
    labels: Labels = None
    group: Group = None
    backbone: Annotated[str, Option("timm:NAME")] = DEFAULT_BACKBONE
    """The timm model on whose features the model of --target is a linear head."""
    weights: Annotated[Path | None, Option("FILE")] = None
    """A local copy of the backbone's weights, instead of the hub's."""
    folds: Folds = 5
    """How many folds of patients give the held-out AUROC of the model of --target."""
    sample: int = Field(64, ge=LEAST_AUDITED, le=100_000)
    """How many tiles' gradients are taken. Contributions depend on it, so compare them only at one value."""
    components: int = Field(2, ge=1, le=COMPONENTS)
    """How many of the gradients' components are drawn and tested for stain."""
    examples: Examples = 3
    """How many tiles are drawn along each component."""
    steps: Steps = STEPS


class AttentionOptions(SamplesTiles):
    """Vary a MIL model's attention and prediction separately."""

    COMMAND = "explain attention"

    score: Score = None
    """The MIL model is this score of the pack. Ridge regressions, as in the pack pancancer, have no attention."""
    model: OwnModel = None
    positive: Annotated[str | None, Option("CLASS", default="the second of two")] = None
    """The class to explain of your own network, in Python. A score of the pack already names its class."""
    examples: Examples = 2
    grid: Annotated[int, Field(ge=3, le=7), AfterValidator(_odd)] = 5
    """How many tiles lie along each side of the grid: 3, 5 or 7."""
    reach: Radii = 0.2
    """The length of the path from the middle to each edge, in feature radii."""


class PatientOptions(ReadsStudy, OneModel):
    """Say which maps, regions and features drove a score.

    The patient's score, less that of a typical patient, is divided among them.
    """

    COMMAND = "explain patient"

    score: Annotated[Score, Option(default="the first that passed cross-validation")] = None


class RadiomicOptions(ReadsStudy, ShownModels):
    """Redraw a virtual biopsy as one radiomic feature varies."""

    COMMAND = "explain radiomic"

    feature: Names = ()
    """A column of radiomics.csv to vary from low to high."""
    examples: Examples = 3
    """Without --feature, how many of the most influential features are varied."""


class CamOptions(SamplesTiles, OneModel):
    """Show by Grad-CAM where a model finds its evidence.

    Tiles are mapped at the pack's size, and a vector stands for its drawn tile.
    """

    COMMAND = "explain cam"

    cam: CamSettings


class CounterfactualOptions(SamplesTiles):
    """Flip a model's call by changing only what it attends to.

    Each tile is drawn as a patch group: the edit in steps, with heat maps.
    """

    COMMAND = "explain counterfactual"

    mapper: Annotated[Path, Option("DIR")]
    """The folder that `vbiopsy train mapper` wrote. Name the model that it was trained against, too."""
    score: Score = None
    classifier: Classifier = None
    model: OwnModel = None
    judge: Classifier = None
    """An independent classifier of the same class. If it does not follow the edit, that may only fool the first."""
    editing: Editing


class MapperOptions(SamplesTiles, OneModel):
    """Learn the edit that flips a model's call.

    It needs tiles of both classes, but no labels, and is written to DIR/mapper. Repeat the command to resume.
    """

    COMMAND = "train mapper"

    training: MapperTraining
    weights: Annotated[Path | None, Option("FILE")] = None
    """A local copy of timm's resnet18.a1_in1k, instead of the hub's."""
