"""`vbiopsy train mapper`, `vbiopsy explain counterfactual` and `vbiopsy explain cam`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import vbiopsy
from vbiopsy.cli import options
from vbiopsy.cli.explain import Classifier, Examples, Positive, Score
from vbiopsy.cli.options import Input, Mpp, Roi
from vbiopsy.cli.present import finish
from vbiopsy.core.settings import Settings
from vbiopsy.explain.counterfactuals.settings import Editing, MapperTraining

_TRAINING, _EDITING = MapperTraining(), Editing()


def _option(settings: Settings, name: str) -> Any:
    return Option(help=type(settings).model_fields[name].description)


Layer = Annotated[str | None, _option(_EDITING, "layer")]


def train_mapper(
    input: Input,
    out: options.Out,
    classifier: Classifier = None,
    score: Score = None,
    positive: Positive = None,
    sample: Annotated[int, _option(_TRAINING, "sample")] = _TRAINING.sample,
    steps: Annotated[int, _option(_TRAINING, "steps")] = _TRAINING.steps,
    batch: Annotated[int, _option(_TRAINING, "batch")] = _TRAINING.batch,
    learning_rate: Annotated[float, _option(_TRAINING, "learning_rate")] = _TRAINING.learning_rate,
    lpips_weight: Annotated[float, _option(_TRAINING, "lpips_weight")] = _TRAINING.lpips_weight,
    cycle_weight: Annotated[float, _option(_TRAINING, "cycle_weight")] = _TRAINING.cycle_weight,
    perceptual: Annotated[str, _option(_TRAINING, "perceptual")] = _TRAINING.perceptual,
    half_precision: Annotated[bool, _option(_TRAINING, "half_precision")] = _TRAINING.half_precision,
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
    examples: Examples = _EDITING.examples,
    steps: Annotated[int, _option(_EDITING, "steps")] = _EDITING.steps,
    strength: Annotated[float, _option(_EDITING, "strength")] = _EDITING.strength,
    toward: Annotated[str, _option(_EDITING, "toward")] = _EDITING.toward,
    blend: Annotated[bool, _option(_EDITING, "blend")] = _EDITING.blend,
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
    examples: Examples = _EDITING.examples,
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
