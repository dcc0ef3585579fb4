"""Workers on a Dask cluster. Its machines must see the inputs and the results folder under the same paths."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from vbiopsy.core.errors import InputError, import_extra
from vbiopsy.core.places import home
from vbiopsy.core.progress import console
from vbiopsy.runs.executors.local import usable_cores
from vbiopsy.runs.executors.outcome import Failure, Job, Result
from vbiopsy.runs.executors.settings import ExecutorSettings
from vbiopsy.runs.executors.slurm import slurm_cluster
from vbiopsy.runs.executors.worker import Worker
from vbiopsy.runs.folder import PRIVATE
from vbiopsy.runs.invocation import current_invocation

DEFAULT_SLURM_JOBS = 8
CONNECT_TIMEOUT_S = 15

_this_thread = threading.local()


def run_on_cluster(
    work: Callable[[Job], Result], jobs: Sequence[Job], settings: ExecutorSettings, n_workers: int | None
) -> Generator[tuple[int, Result | Failure]]:
    distributed = import_extra("distributed", "cluster")
    with _connect(settings, min(n_workers or DEFAULT_SLURM_JOBS, len(jobs))) as client:
        if not client.nthreads():
            console.print("Waiting for the cluster's first worker.")
        futures = [client.submit(_run_watched, work, job, settings, pure=False) for job in jobs]
        positions = {future.key: position for position, future in enumerate(futures)}
        for future in distributed.as_completed(futures, loop=client.loop):
            outcome = _outcome(future, distributed.KilledWorker)
            future.release()  # or Dask would do this patient again if the worker that holds the outcome is lost
            yield positions[future.key], outcome


@contextmanager
def _connect(settings: ExecutorSettings, n_jobs: int) -> Iterator[Any]:
    distributed = import_extra("distributed", "cluster")
    with ExitStack() as stack:
        target: Any = settings.scheduler
        if settings.slurm:
            target = stack.enter_context(slurm_cluster(settings.slurm, n_jobs, _shared_folder()))
        try:
            client = distributed.Client(target, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {target} ({error}); check executor.scheduler") from error
        yield stack.enter_context(client)


def _shared_folder() -> Path:
    """Every node sees the results folder."""
    out = current_invocation().out
    return home() if out is None else out / PRIVATE


def _run_watched(work: Callable[[Job], Result], job: Job, settings: ExecutorSettings) -> Result | Failure:
    """Runs in a Dask worker's thread, which keeps one child process so that models are loaded once."""
    if getattr(_this_thread, "settings", None) != settings:
        if hasattr(_this_thread, "worker"):
            _this_thread.worker.stop()
        threads = settings.slurm.cores if settings.slurm else 1
        _this_thread.worker, _this_thread.settings = Worker(settings, min(threads, usable_cores())), settings
    return _this_thread.worker.run(work, job)


def _outcome(future: Any, killed_worker: type[Exception]) -> Any:
    try:
        return future.result()
    except killed_worker:
        return Failure("several Dask workers were lost while on this patient; give the jobs more memory or time")
    except Exception as error:
        raise InputError(
            f"the Dask cluster failed ({error!r}); check that it is up and has this vbiopsy installed, then run again"
        ) from error
