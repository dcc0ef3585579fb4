"""The options of `vbiopsy train normalizer`."""

from pathlib import Path
from typing import Annotated

from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.option import Option
from vbiopsy.gan.normalizer.settings import NormalizerTraining
from vbiopsy.runs.options import Device, Options, Out, Seed


class TrainNormalizerOptions(Options):
    """Train a CycleGAN that gives tiles another laboratory's stain.

    It is written to DIR/normalizer. Repeat the command to resume.
    """

    COMMAND = "train normalizer"

    source: Annotated[Path, Option("SOURCE", argument=True)]
    """Tiles or slides whose stain is to change."""
    target: Annotated[Path, Option("TARGET", argument=True)]
    """Other tiles or slides, with the wanted stain."""
    out: Out
    cutting: Annotated[Cutting, Option(without=("roi", "max_tiles"))]
    training: NormalizerTraining
    seed: Seed
    device: Device
