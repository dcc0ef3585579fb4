"""The options of `vbiopsy train segmenter`."""

from pathlib import Path
from typing import Annotated

from vbiopsy.core.option import Option
from vbiopsy.inputs.options import files_in_cohort
from vbiopsy.mri.segment.settings import SegmenterTraining
from vbiopsy.runs.options import Device, Options, Out, Seed, Workers
from vbiopsy.runs.review_option import AcceptDoubtful


class TrainSegmenterOptions(Options):
    """Train a tumor segmenter.

    Dice and HD95 are measured on held-out patients. Repeat the command to resume.
    """

    COMMAND = "train segmenter"
    SECTIONS = ("mri", "segmentation", "executor")

    cohort: Annotated[Path | None, Option("COHORT", argument=True, lists_files=files_in_cohort)] = None
    """A cohort table whose patients have masks. Without one, the segmenter trains on simulated studies."""
    out: Out
    training: Annotated[SegmenterTraining, Option(sets="segmentation.training")]
    accept_doubtful: AcceptDoubtful = False
    seed: Seed
    device: Device
    workers: Workers
