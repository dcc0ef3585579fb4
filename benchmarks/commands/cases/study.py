"""A study and its MRI."""

from pathlib import Path

from benchmarks.commands.case import Case, Setup
from benchmarks.commands.inputs.mri import write_paired, write_scans, write_unseen
from benchmarks.commands.job import Job

FEWEST_PATIENTS = 24
"""Enough of them have histology for a model to be fitted."""
QUICK_FIT = {"encoder": {"generator_epochs": 0}, "validation": {"folds": 2}}
"""Applying the model costs the same after it."""


def usable(at: Setup) -> dict[str, object]:
    """As in the demo: a patient who is flagged by chance is still worked on, so that both releases do the same."""
    return {"extrapolate": True, **at.if_new(accept_doubtful=True)}


def paired(at: Setup, patients: int) -> Path:
    return at.input(write_paired, patients) / "cohort.csv"


def unseen(at: Setup, quick: int, usual: int) -> Path:
    return at.input(write_unseen, at.count(quick, usual))


def scans(at: Setup, quick: int, usual: int) -> Path:
    return at.input(write_scans, at.count(quick, usual), at.fixed(4, 1))


def demo(at: Setup) -> Job:
    if not at.quick:
        return Job("demo")
    config = at.config(
        radiomics={"parameters": {"setting": {"binCount": 16}, "imageType": {"Original": {}}}},
        encoder={"generator_epochs": 0, **at.if_new(mosaic_tiles=1)},
        validation={"folds": 2, "extra_tiles": 0},
    )
    return Job("demo", config=config)


def smallest_study(at: Setup) -> Job:
    return Job("run", paired(at, FEWEST_PATIENTS), pack=at.pack, config=at.config(**QUICK_FIT), **usable(at))


def study(at: Setup) -> Job:
    if at.quick:
        return smallest_study(at)
    return Job("run", paired(at, at.count(FEWEST_PATIENTS, 60)), pack=at.pack, **usable(at))


def apply_model(at: Setup) -> Job:
    cohort = unseen(at, 1, 1) / "cohort.csv"
    return Job("run", cohort, model=at.results_of(smallest_study(at)) / "model", **usable(at))


def segment(at: Setup) -> Job:
    return Job("segment", scans(at, 1, 1) / "cohort.csv", **at.if_new(accept_doubtful=True))


def radiomics(at: Setup) -> Job:
    return Job("radiomics", scans(at, 1, 3) / "masked.csv", **at.if_new(accept_doubtful=True))


CASES = [
    # Its cohort is fixed. `run:study` is the same work at any size.
    Case("demo", demo, grows=False),
    # It never replaces a table.
    Case("cohort", lambda at: Job("cohort", unseen(at, 4, 100)), repeats=False),
    Case("check", lambda at: Job("check", paired(at, at.count(FEWEST_PATIENTS, 60)), pack=at.pack)),
    Case("run:study", study),
    Case("run:model", apply_model),
    # It serves forever, so it is timed until it prints its address, or until the function returns.
    Case("explore", lambda at: Job("explore", at.results_of(study(at))), repeats=False, until="Open http"),
    Case("segment", segment),
    Case("radiomics", radiomics),
]
