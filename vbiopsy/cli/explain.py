"""`vbiopsy explain`: what a model has learned, drawn. Each command hands its arguments, by name, to its function."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import vbiopsy
from vbiopsy.apps.explain.settings import (
    AttentionSettings,
    AuditSettings,
    DescentSettings,
    RadiomicSettings,
    StripSettings,
    TransitionSettings,
)
from vbiopsy.cli import options
from vbiopsy.cli.options import Input, Mpp, Roi
from vbiopsy.cli.sections import Sections
from vbiopsy.cli.tile_options import Backbone, Group, Labels, Weights
from vbiopsy.runs.present import finish

app = typer.Typer(cls=Sections, help="Show what a model has learned, by drawing it.", no_args_is_help=True)

Score = Annotated[str | None, Option(metavar="NAME", help="The model is this score of the pack.")]
Scores = Annotated[list[str] | None, Option(metavar="NAME", help="A score of the pack to show; may be repeated.")]
Classifier = Annotated[Path | None, Option(metavar="DIR", help="A model from `vbiopsy train classifier`.")]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The class to explain.", show_default="the second of two")
]
Positives = Annotated[list[str] | None, Option(metavar="CLASS", help="A class to show; may be repeated.")]
Folds = Annotated[int, Option(metavar="N", help="Folds for the AUROC.")]
Steps = Annotated[int, Option(help="Tiles along a strip; odd. The picture shows seven, the animation all.")]
Examples = Annotated[int, Option(help="Tiles to start from, chosen at random.")]
Radii = Annotated[float, Option(help="Length of the path each way, in feature radii.")]
Results = Annotated[Path, Argument(metavar="RESULTS", help="The folder of a `vbiopsy run` or `vbiopsy crossval`.")]
Patients = Annotated[list[str], Option(metavar="ID", help="A patient; may be repeated.")]
StudyModel = Annotated[
    Path | None, Option("--model", metavar="M", help="The saved model, if the results were made with --model.")
]
Radiomics = Annotated[Path | None, Option(metavar="TABLE", help="The radiomics, for results of `crossval`.")]
StudyPack = Annotated[str | None, Option(metavar="P", help="The model's pack, if it has moved.")]

_STEPS = StripSettings().steps
_TRANSITION, _DESCENT, _AUDIT, _ATTENTION = (
    TransitionSettings(),
    DescentSettings(),
    AuditSettings(),
    AttentionSettings(),
)
_FEATURES = RadiomicSettings().examples


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def transition(
    input: Input,
    out: options.Out,
    labels: Labels = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A label to walk along; with several, also along all at once."),
    ] = None,
    positive: Annotated[
        list[str] | None, Option(metavar="CLASS", help="A class to walk toward; may be repeated.")
    ] = None,
    group: Group = None,
    directions: Annotated[
        Path | None, Option(metavar="FILE", help="Walk these saved directions; --target picks among them.")
    ] = None,
    start: Annotated[
        Path | None, Option(metavar="PATH", help="Tiles to start from.", show_default="those of INPUT")
    ] = None,
    score: Scores = None,
    classifier: Classifier = None,
    examples: Examples = _TRANSITION.examples,
    steps: Steps = _STEPS,
    reach: Annotated[float, Option(help="Standard deviations each way.")] = _TRANSITION.reach,
    folds: Folds = _TRANSITION.folds,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Draw tiles along a label: grade, subtype, a gene.

    Each direction is that of a logistic regression on the features.
    """
    finish(vbiopsy.explain_transition(**_given(locals())))


def between(
    first: Annotated[Path, Argument(metavar="FIRST", help="A tile; a slide, bag or folder stands for its mean.")],
    second: Annotated[Path, Argument(metavar="SECOND", help="Another.")],
    out: options.Out,
    score: Scores = None,
    classifier: Classifier = None,
    positive: Positives = None,
    steps: Steps = _STEPS,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Draw the way from one tile to another."""
    finish(vbiopsy.explain_between(**_given(locals())))


def descent(
    input: Input,
    out: options.Out,
    score: Score = None,
    classifier: Classifier = None,
    positive: Positive = None,
    examples: Examples = _DESCENT.examples,
    steps: Steps = _STEPS,
    reach: Radii = _DESCENT.reach,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Change tiles toward a model's low and high prediction.

    It descends the gradient through the generator.
    """
    finish(vbiopsy.explain_descent(**_given(locals())))


def audit(
    input: Input,
    out: options.Out,
    score: Score = None,
    classifier: Classifier = None,
    positive: Positive = None,
    normalize: Annotated[
        list[str] | None, Option(metavar="METHOD", help="Also audit after reinhard or macenko; may be repeated.")
    ] = None,
    normalizer: Annotated[
        Path | None, Option(metavar="DIR", help="Also audit after this CycleGAN, from `vbiopsy train normalizer`.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="In place of a model: train one for this after each normalization.")
    ] = None,
    labels: Labels = None,
    group: Group = None,
    backbone: Backbone = None,
    weights: Weights = None,
    folds: Folds = _AUDIT.folds,
    sample: Annotated[int, Option(help="Tiles whose gradients are taken.")] = _AUDIT.sample,
    components: Annotated[int, Option(help="Components that are drawn and tested for stain.")] = _AUDIT.components,
    examples: Annotated[int, Option(help="Tiles drawn along each component.")] = _AUDIT.examples,
    steps: Steps = _STEPS,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Say how much of a model's prediction is stain.

    The audit is repeated after each normalization that is asked for.
    """
    finish(vbiopsy.explain_audit(**_given(locals())))


def attention(
    input: Input,
    out: options.Out,
    score: Annotated[str, Option(metavar="NAME", help="The MIL model is this score of the pack.")],
    examples: Examples = _ATTENTION.examples,
    grid: Annotated[int, Option(help="Tiles along each side: 3, 5 or 7.")] = _ATTENTION.grid,
    reach: Radii = _ATTENTION.reach,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Vary a MIL model's attention and prediction separately."""
    finish(vbiopsy.explain_attention(**_given(locals())))


def patient(
    results: Results,
    patient: Patients,
    out: options.Out,
    score: Score = None,
    classifier: Classifier = None,
    positive: Positive = None,
    study_model: StudyModel = None,
    radiomics: Radiomics = None,
    steps: Steps = _STEPS,
    pack: StudyPack = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Say which maps, regions and features drove a score."""
    finish(vbiopsy.explain_patient(**_given(locals())))


def radiomic(
    results: Results,
    patient: Patients,
    out: options.Out,
    feature: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column of radiomics.csv; may be repeated.")
    ] = None,
    examples: Annotated[int, Option(help="Without --feature, how many of the most influential.")] = _FEATURES,
    score: Scores = None,
    classifier: Classifier = None,
    positive: Positives = None,
    study_model: StudyModel = None,
    radiomics: Radiomics = None,
    steps: Steps = _STEPS,
    pack: StudyPack = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Redraw a virtual biopsy as one radiomic feature varies."""
    finish(vbiopsy.explain_radiomic(**_given(locals())))
