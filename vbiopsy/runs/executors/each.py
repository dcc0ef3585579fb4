"""The one way in to the executors."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from vbiopsy.core.progress import track
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.cluster import run_on_cluster
from vbiopsy.runs.executors.local import default_workers, run_locally
from vbiopsy.runs.executors.outcome import Failure, Job, Result, attempt
from vbiopsy.runs.executors.settings import ExecutorSettings


def run_each(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    config: Config,
    description: str,
    *,
    default_most: int = 16,
    is_small: bool = False,
) -> Iterator[tuple[Job, Result | Failure]]:
    """Yield each job with its outcome as it ends. `work` is a module-level function, and paths in jobs are absolute.

    `default_most` caps the number of local workers unless the user chose it. Work that `is_small` is done in this
    process, where nothing limits its time or memory, unless the user chose any setting of the workers.
    """
    if not jobs:
        return
    if is_small and not config.workers and config.executor == ExecutorSettings():
        outcomes = ((position, attempt(work, job)) for position, job in enumerate(jobs))
    elif config.executor.scheduler or config.executor.slurm:
        outcomes = run_on_cluster(work, jobs, config.executor, config.workers)
    else:
        outcomes = run_locally(work, jobs, config.executor, config.workers or default_workers(default_most))
    with closing(outcomes):
        for position, outcome in track(outcomes, description, total=len(jobs)):
            if isinstance(outcome, Failure) and outcome.disk_full:
                raise OSError(errno.ENOSPC, "No space left on the disk")
            yield jobs[position], outcome
