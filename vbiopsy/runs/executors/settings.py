"""Settings for where patients are worked on."""

from pydantic import PositiveFloat, PositiveInt, model_validator

from vbiopsy.core.settings import Settings


class SlurmSettings(Settings):
    queue: str | None = None
    """The partition."""
    account: str | None = None
    """The account to charge."""
    cores: PositiveInt = 2
    """Cores of one job, which works on one patient at a time."""
    memory: str = "8GB"
    """Memory of one job."""
    walltime: str = "04:00:00"
    """Time limit of one job. A job that ends is replaced, and its patient is done again."""
    interface: str | None = None
    """The network interface, such as ib0, by which jobs reach this machine. Empty: the one of its host name."""
    directives: tuple[str, ...] = ()
    """Further sbatch options, such as --gres=gpu:1."""
    prologue: tuple[str, ...] = ()
    """Shell lines that each job runs first, such as module loads."""


class ExecutorSettings(Settings):
    timeout_minutes: PositiveFloat = 180
    """A patient's stage that takes longer is stopped, and that patient fails."""
    memory_gb: PositiveFloat | None = None
    """A worker that uses more is stopped, and its patient fails. Empty: three quarters of the usable memory."""
    scheduler: str | None = None
    """Address of a running Dask scheduler. Empty: work on this machine."""
    slurm: SlurmSettings | None = None
    """Start `workers` SLURM jobs through dask-jobqueue."""

    @model_validator(mode="after")
    def _one_cluster(self) -> "ExecutorSettings":
        if self.scheduler and self.slurm:
            raise ValueError("give either scheduler or slurm")
        return self
