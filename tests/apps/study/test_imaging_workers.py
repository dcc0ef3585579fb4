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

    def run_each(work, jobs, config, description):
        passes.append((config.workers, [job.patient for job in jobs], any(job.radiomics for job in jobs)))
        return [(job, Failure("no") if job.patient == "broken" else None) for job in jobs]

    monkeypatch.setattr(workers, "run_each", run_each)
    monkeypatch.setattr("vbiopsy.core.device.pick_device", lambda name: torch.device("cuda"))
    masks, undone = {"given": tmp_path, "found": None, "broken": None}, Entry(tmp_path / "undone")
    jobs = [ImagingJob(name, StudySource(mask=mask), config, undone, undone, False, "") for name, mask in masks.items()]
    assert [job.patient for job, outcome in workers.run_jobs(jobs, config, "") if outcome] == ["broken"]
    assert passes == expected
    assert segmenter_device(config) == {"cuda": "cuda", "auto": "cpu"}[device]
