import os

import pytest
import torch

from vbiopsy.apps.study.imaging import workers
from vbiopsy.apps.study.imaging.job import ImagingJob, segmenter_device
from vbiopsy.mri.source import StudySource
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.resume import Entry


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("cuda", [(2, ["found", "broken"], False), (16, ["given", "found"], True)]),
        ("auto", [(16, ["given", "found", "broken"], True)]),
    ],
)
def test_two_workers_at_most_open_the_gpu_and_radiomics_still_get_all(tmp_path, monkeypatch, device, expected):
    config, passes = resolve_config(device=device, workers=16), []

    def run_each(work, jobs, config, description, is_small=False):
        passes.append((config.workers, [job.patient for job in jobs], any(job.radiomics for job in jobs)))
        return [(job, Failure("no") if job.patient == "broken" else None) for job in jobs]

    monkeypatch.setattr(workers, "run_each", run_each)
    monkeypatch.setattr("vbiopsy.core.device.pick_device", lambda name: torch.device("cuda"))
    masks, undone = {"given": tmp_path, "found": None, "broken": None}, Entry(tmp_path / "undone")
    jobs = [ImagingJob(name, StudySource(mask=mask), config, undone, undone, False, "") for name, mask in masks.items()]
    assert [job.patient for job, outcome in workers.run_jobs(jobs, config, "") if outcome] == ["broken"]
    assert passes == expected
    assert segmenter_device(config) == {"cuda": "cuda", "auto": "cpu"}[device]


def process_of(job):
    return os.getpid()


@pytest.mark.parametrize(
    ("files", "patients", "settings", "in_this_process"),
    [
        (["pre.nii.gz", "post.NII"], 1, {}, True),
        (["pre.nii.gz", "post.nii"], 2, {}, False),
        (["pre.nii.gz", "post.dcm"], 1, {}, False),
        (["pre.nii.gz", "post.nii"], 1, {"workers": 1}, False),
        (["pre.nii.gz", "post.nii"], 1, {"executor": {"memory_gb": 4}}, False),
    ],
)
def test_one_small_study_starts_no_worker(files, patients, settings, in_this_process, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "analyze_patient", process_of)
    for name in files:
        (tmp_path / name).touch()
    config, undone = resolve_config(**settings), Entry(tmp_path / "undone")
    source = StudySource(phases=tuple(tmp_path / name for name in files))
    jobs = [ImagingJob(str(number), source, config, undone, undone, False, "") for number in range(patients)]
    processes = [process for _, process in workers.run_jobs(jobs, config, "")]
    assert all(isinstance(process, int) for process in processes)
    assert (processes == [os.getpid()]) == in_this_process
