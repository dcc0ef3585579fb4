"""Dask workers as SLURM jobs."""

import copy
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from vbiopsy.core.errors import InputError, import_extra
from vbiopsy.core.progress import console
from vbiopsy.runs.executors.settings import SlurmSettings

_CERTIFICATE_FILES = ("tls_ca_file", "tls_worker_cert", "tls_worker_key")


def slurm_options(slurm: SlurmSettings) -> dict[str, Any]:
    """Arguments for dask-jobqueue's SLURMCluster: one Dask thread a job, whose child process gets all the cores."""
    return {
        "queue": slurm.queue,
        "account": slurm.account,
        "cores": 1,
        "processes": 1,
        "job_cpu": slurm.cores,
        "memory": slurm.memory,
        "walltime": slurm.walltime,
        "interface": slurm.interface,
        "job_name": "vbiopsy",
        "job_extra_directives": list(slurm.directives),
        "job_script_prologue": list(slurm.prologue),
    }


@contextmanager
def slurm_cluster(slurm: SlurmSettings, most_jobs: int, shared: Path) -> Iterator[Any]:
    """A cluster whose first job sbatch has accepted. `shared` is a folder that every node sees."""
    jobqueue = import_extra("dask_jobqueue", "cluster")
    if not shutil.which("sbatch"):
        raise InputError("sbatch was not found; run this on a SLURM login node, or remove executor.slurm")
    refusals = SimpleQueue[str]()
    shared.mkdir(parents=True, exist_ok=True)
    try:
        # The network is shared, so the scheduler admits only workers that hold this run's temporary certificate.
        cluster = jobqueue.SLURMCluster(
            **slurm_options(slurm),
            job_cls=_job_class(jobqueue.slurm.SLURMJob, refusals),
            security=True,
            shared_temp_directory=str(shared.absolute()),
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(f"the SLURM cluster cannot be set up ({error}); check executor.slurm") from error
    with cluster:
        cluster.scale(1)
        refusal = refusals.get()
        if refusal:
            raise InputError(f"sbatch refused the job ({refusal}); correct executor.slurm")
        cluster.adapt(minimum=1, maximum=most_jobs)
        yield cluster


def _job_class(slurm_job: Any, refusals: SimpleQueue[str]) -> type:
    """Jobs that put sbatch's objection, or "", on `refusals`. dask-jobqueue would only log it, and wait for ever."""
    from distributed.core import Status

    class Job(slurm_job):
        def __init__(self, *args: Any, security: Any, **options: Any) -> None:
            quoted = copy.copy(security)  # the paths go into the job's shell script as they are
            for name in _CERTIFICATE_FILES:
                setattr(quoted, name, shlex.quote(getattr(security, name)))
            super().__init__(*args, security=quoted, **options)

        async def start(self) -> None:
            try:
                await super().start()
            except (OSError, RuntimeError, ValueError) as error:
                said = " ".join(str(error).rpartition("stderr:")[2].split()) or "it gave no reason"
                console.print(f"A job was not submitted: {said}")
                refusals.put(said)
                self.status = Status.running  # Dask insists on it; with no job number there is nothing to cancel
            else:
                refusals.put("")

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed

    return Job
