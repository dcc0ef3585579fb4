"""What a segmenter trains on and is measured on: a cohort's masks, or simulated studies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from vbiopsy.apps.segmenter.review import Reviewed, bind_to_earlier_masks, review_masks, store_for_review
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.cohort import read_cohort, refused_rows
from vbiopsy.mri.masks import read_mask
from vbiopsy.mri.read import read_study
from vbiopsy.mri.regions import Region
from vbiopsy.mri.segment.cube_examples import cube_examples
from vbiopsy.mri.segment.inputs import Phases
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.patches import Example, training_volume, with_shares
from vbiopsy.mri.segment.training import Stream
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource
from vbiopsy.mri.study import Study
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import Entry, code_digest, file_stamps, fingerprint
from vbiopsy.runs.status import Status
from vbiopsy.simulate.mri.streams import anatomy_phantom, close_look_phantom, held_out_study, training_phantom
from vbiopsy.stats.folds import hold_out

_VOLUME_FILE = "volume.npy"
_STEPS_A_SIMULATED_STUDY = 10
"""Simulating one costs about five steps."""


@dataclass(frozen=True)
class HeldOut:
    patient: str
    group: str
    load: Callable[[], tuple[Study, sitk.Image]]


@dataclass(frozen=True)
class TrainingData:
    description: str
    key: str
    """Changes when the training studies do, so that a checkpoint is never resumed on others."""
    volumes: Stream[np.ndarray]
    held_out: tuple[HeldOut, ...]
    statuses: tuple[Status, ...] = ()
    reviewed: Reviewed = field(default_factory=Reviewed)


@dataclass(frozen=True)
class _Job:
    patient: str
    source: StudySource
    settings: MriSettings
    voxel_mm: float
    entry: Entry


def simulated_held_out(seed: int, index: int, *, hard: bool) -> HeldOut:
    group = "simulated, heart and strong parenchyma in view" if hard else "simulated, any view"
    return HeldOut(f"{'hard' if hard else 'varied'}-{index}", group, partial(held_out_study, seed, index, hard=hard))


def simulated_data(config: Config, voxel_mm: float) -> TrainingData:
    numbers = range(config.segmentation.training.simulated_held_out)
    return TrainingData(
        description="simulated studies alone",
        key=code_digest("simulate/mri"),
        volumes=Stream(partial(_simulated_volume, config.seed, voxel_mm), _STEPS_A_SIMULATED_STUDY, crowded=True),
        held_out=tuple(simulated_held_out(config.seed, number // 2, hard=number % 2 == 1) for number in numbers),
    )


def _simulated_volume(seed: int, voxel_mm: float, index: int) -> np.ndarray:
    phantom = training_phantom(seed, index)
    return training_volume(Phases.of(phantom.study, voxel_mm), phantom.mask)


def simulated_overviews(seed: int, voxel_mm: float) -> Stream[np.ndarray]:
    """What the anatomy network learns from."""

    def overview_at(index: int) -> np.ndarray:
        phantom = anatomy_phantom(seed, index)
        regions = [phantom.regions == region for region in Region if region != Region.AIR]
        marks = [sitk.GetArrayViewFromImage(phantom.mask), *regions, *phantom.landmarks]
        return with_shares(Phases.of(phantom.study, voxel_mm).overview, marks)

    return Stream(overview_at, _STEPS_A_SIMULATED_STUDY)


def simulated_cubes(seed: int, segmenter: NetworkSegmenter, studies: int) -> Stream[list[Example]]:
    """What the close look learns from."""

    def cubes_at(index: int) -> list[Example]:
        phantom = close_look_phantom(seed, index)
        return cube_examples(segmenter, phantom.study, phantom.mask, np.random.default_rng([seed, index]))

    return Stream(cubes_at, _STEPS_A_SIMULATED_STUDY, studies)


def cohort_data(
    table: Path, folder: ResultsFolder, config: Config, voxel_mm: float, accept_doubtful: bool = False
) -> TrainingData:
    cohort = read_cohort(table)
    statuses = {p.name: Status(p.name, message="not used: no mask") for p in cohort.patients} | refused_rows(cohort)
    code = code_digest("apps/segmenter/data.py", "apps/segmenter/review.py", "core", "mri")
    jobs = {}
    for patient in cohort.usable:
        if patient.study.mask:
            inputs = patient.study, file_stamps(patient.study.paths), config.mri, voxel_mm, code
            entry = Entry.of(folder, "volume", patient.name, *inputs)
            jobs[patient.name] = _Job(patient.name, patient.study, config.mri, voxel_mm, entry)
    entries = {name: job.entry for name, job in jobs.items()}
    bind_to_earlier_masks(folder.path, entries)
    for job, outcome in run_each(_store, [job for job in jobs.values() if not job.entry.done], config, "Reading"):
        if isinstance(outcome, Failure):
            statuses[job.patient] = Status(job.patient, "failed", "mri", outcome.message)
            del jobs[job.patient]
    reviewed = review_masks(folder.path, entries, cohort.names, accept_doubtful)
    for name, standing in reviewed.standings.items():
        if not standing.is_used:
            statuses[name] = standing.left_out(name)
            del jobs[name]
    persons = cohort.persons.loc[sorted(jobs)]
    n_persons = persons.nunique()
    if n_persons < 2:
        failures = some_of((status for status in statuses.values() if status.is_open), most=2)
        remedy = " ".join(reviewed.sentences) if reviewed.waiting else "fill in the `mask` column"
        raise InputError(
            f"{table} has {n_persons} usable patients with a mask, and training needs at least 2"
            f"{f' ({failures})' if failures else ''}; {remedy}"
        )

    count = int(np.clip(round(config.segmentation.training.held_out * n_persons), 1, n_persons - 1))
    held_rows, training_rows = hold_out(persons.to_numpy(), count, np.random.default_rng(config.seed))
    held_out = sorted(persons.index[held_rows])
    training = [jobs[name] for name in persons.index[training_rows]]
    for name in jobs:
        use = "held out" if name in held_out else "trained on"
        statuses[name] = Status(name, message="; ".join([use, *reviewed.standings[name].remarks]))
    return TrainingData(
        description=f"the masks of {len(training)} patients",
        key=fingerprint([job.entry.key for job in training]),
        volumes=Stream(lambda index: np.load(training[index].entry.path / _VOLUME_FILE), 1, len(training)),
        held_out=tuple(HeldOut(name, "held-out patients", partial(_read, jobs[name])) for name in held_out),
        statuses=tuple(statuses.values()),
        reviewed=reviewed,
    )


def _read(job: _Job) -> tuple[Study, sitk.Image]:
    assert job.source.mask
    study = read_study(job.source, job.settings)
    return study, read_mask(job.source.mask, study, job.source.label)


def _store(job: _Job) -> None:
    study, mask = _read(job)
    volume = training_volume(Phases.of(study, job.voxel_mm), mask)
    with job.entry.writing() as folder:
        store_for_review(study, mask, folder)
        np.save(folder / _VOLUME_FILE, volume.clip(-1000, 1000).astype(np.float16))
