"""How many workers take the patients' MRI: few while a segmenter is on the GPU, and all for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vbiopsy.apps.study.imaging.job import ImagingJob, analyze_patient, segmenter_device
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.outcome import Failure

MOST_GPU_WORKERS = 2
SMALL_STUDY_BYTES = 500e6


def run_jobs(
    jobs: Sequence[ImagingJob], config: Config, description: str
) -> Iterator[tuple[ImagingJob, Failure | None]]:
    """Do what is not yet done. A patient who fails is given once, and not worked on further."""
    failed = set()
    to_segment = [replace(job, radiomics=None) for job in jobs if not (job.source.mask or job.mask.done)]
    if to_segment and _share_a_gpu(config):
        workers = min(config.workers or MOST_GPU_WORKERS, MOST_GPU_WORKERS)
        few = config.model_copy(update={"workers": workers})
        for job, outcome in run_each(analyze_patient, to_segment, few, "Segmenting"):
            if isinstance(outcome, Failure):
                failed.add(job.patient)
                yield job, outcome
    pending = [job for job in jobs if not job.done and job.patient not in failed]
    yield from run_each(analyze_patient, pending, config, description, is_small=_is_one_small_study(jobs))


def _is_one_small_study(jobs: Sequence[ImagingJob]) -> bool:
    """A worker would then only double the imports. DICOM keeps its worker, since a decoder can crash."""
    if len(jobs) != 1:
        return False
    paths = jobs[0].source.paths
    all_nifti = all(path.name.lower().endswith((".nii", ".nii.gz")) and path.is_file() for path in paths)
    return all_nifti and sum(path.stat().st_size for path in paths) < SMALL_STUDY_BYTES


def _share_a_gpu(config: Config) -> bool:
    device = segmenter_device(config)
    if device == "cpu" or config.executor.scheduler or config.executor.slurm:
        return False

    from vbiopsy.core.device import pick_device

    return pick_device(device).type == "cuda"
