"""`vbiopsy train mapper`, `vbiopsy explain counterfactual` and `vbiopsy explain cam`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import vbiopsy
from vbiopsy.apps.explain.counterfactuals.settings import Editing, MapperTraining
from vbiopsy.cli import options
from vbiopsy.cli.explain import Classifier, Examples, Positive, Score
from vbiopsy.cli.options import Input, Mpp, Roi, setting
from vbiopsy.runs.present import finish

_EXAMPLES = Editing().examples
Layer = Annotated[str | None, setting(Editing, "layer")]


def train_mapper(
    input: Input,
    out: options.Out,
    classifier: Classifier = None,
    score: Score = None,
    positive: Positive = None,
    sample: Annotated[int | None, setting(MapperTraining, "sample")] = None,
    steps: Annotated[int | None, setting(MapperTraining, "steps")] = None,
    batch: Annotated[int | None, setting(MapperTraining, "batch")] = None,
    learning_rate: Annotated[float | None, setting(MapperTraining, "learning_rate")] = None,
    lpips_weight: Annotated[float | None, setting(MapperTraining, "lpips_weight")] = None,
    cycle_weight: Annotated[float | None, setting(MapperTraining, "cycle_weight")] = None,
    perceptual: Annotated[str | None, setting(MapperTraining, "perceptual")] = None,
    half_precision: Annotated[bool | None, setting(MapperTraining, "half_precision")] = None,
    weights: Annotated[Path | None, Option(metavar="FILE", help="A local copy of timm's resnet18.a1_in1k.")] = None,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Learn the edit that flips a model's call.

    It is written to DIR/mapper. Repeat the command to resume.
    """
    finish(vbiopsy.train_mapper(**locals()))


def counterfactual(
    input: Input,
    mapper: Annotated[Path, Option(metavar="DIR", help="From `vbiopsy train mapper`.")],
    out: options.Out,
    classifier: Classifier = None,
    score: Score = None,
    judge: Annotated[
        Path | None, Option(metavar="DIR", help="An independent classifier of the same class, to check the edits.")
    ] = None,
    examples: Examples = _EXAMPLES,
    steps: Annotated[int | None, setting(Editing, "steps")] = None,
    strength: Annotated[float | None, setting(Editing, "strength")] = None,
    toward: Annotated[str | None, setting(Editing, "toward")] = None,
    blend: Annotated[bool | None, setting(Editing, "blend")] = None,
    layer: Layer = None,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Flip a model's call by changing only what it attends to.

    Each tile is drawn as a patch group: the edit in steps, with heat maps.
    """
    finish(vbiopsy.explain_counterfactual(**locals()))


def cam(
    input: Input,
    out: options.Out,
    classifier: Classifier = None,
    score: Score = None,
    positive: Positive = None,
    examples: Examples = _EXAMPLES,
    layer: Layer = None,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Show by Grad-CAM where a model finds its evidence."""
    finish(vbiopsy.explain_cam(**locals()))
