import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.jobs import misbehave, wait_for_release
from tests.support.waiting import eventually
from vbiopsy.core.errors import InputError
from vbiopsy.workflows.config import resolve_config
from vbiopsy.workflows.executors import cluster
from vbiopsy.workflows.executors.each import run_each
from vbiopsy.workflows.executors.settings import SlurmSettings


def outcomes(jobs, work=misbehave, workers=2, **executor):
    return dict(run_each(work, jobs, resolve_config(workers=workers, executor=executor), "testing"))


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def started_pids(folder):
    return [int(path.stem.split("-")[1]) for path in folder.glob("*.started")]


@pytest.fixture
def dask_cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
    ) as running:
        yield running


@pytest.mark.parametrize(
    ("job", "message", "limits"),
    [
        ("crash", "worker died", {}),
        ("hang", "timeout_minutes", {"timeout_minutes": 0.05}),
        ("hog", "memory_gb", {"memory_gb": 0.3}),
        ("refuse", "the mask is empty; draw it", {}),
        ("bug", "unexpected KeyError", {}),
    ],
)
def test_one_bad_job_fails_alone(job, message, limits):
    results = outcomes(["a", job, "b"], workers=1, **limits)
    assert message in results.pop(job).message
    assert results == {"a": "A", "b": "B"}


def test_a_full_disk_stops_the_command_instead_of_blaming_patients():
    with pytest.raises(OSError, match="No space left"):
        outcomes(["full", "a"], workers=1)


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent(tmp_path, interruption):
    script = (
        "import sys, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from tests.support.jobs import wait_for_release\n"
        "from vbiopsy.workflows.config import Config\n"
        "from vbiopsy.workflows.executors.each import run_each\n"
        "list(run_each(wait_for_release, [(sys.argv[1], name) for name in 'abcd'], Config(workers=2), ''))"
    )
    parent = subprocess.Popen([sys.executable, "-c", script, tmp_path], stderr=subprocess.DEVNULL)
    eventually(lambda: len(started_pids(tmp_path)) == 2)
    parent.send_signal(interruption)
    parent.wait(30)
    eventually(lambda: all(map(ended, started_pids(tmp_path))), patience_s=20)
    assert len(started_pids(tmp_path)) == 2


def test_dask_isolates_a_crash_and_survives_a_lost_worker(dask_cluster, tmp_path):
    results = outcomes(["a", "crash", "refuse", "b"], scheduler=dask_cluster.scheduler_address)
    assert "worker died" in results.pop("crash").message
    assert "mask is empty" in results.pop("refuse").message
    assert results == {"a": "A", "b": "B"}

    jobs = [(str(tmp_path), name) for name in "abcd"]
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(outcomes, jobs, wait_for_release, scheduler=dask_cluster.scheduler_address)
        child = eventually(lambda: started_pids(tmp_path))[0]
        psutil.Process(child).parent().kill()
        eventually(lambda: ended(child))
        (tmp_path / "release").touch()
        assert running.result(90) == {job: job[1] for job in jobs}


def test_a_scheduler_that_is_not_there_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            outcomes(["a"], scheduler=f"tcp://127.0.0.1:{unlistening.getsockname()[1]}")


def test_slurm_job_asks_for_what_the_settings_say():
    slurm = pytest.importorskip("dask_jobqueue.slurm")
    settings = SlurmSettings(
        queue="gpu", cores=4, memory="16GB", directives=["--gres=gpu:1"], prologue=["module load x"]
    )
    script = slurm.SLURMJob("tcp://127.0.0.1:8786", name="0", **cluster.slurm_options(settings)).job_script()
    for line in ("#SBATCH -p gpu", "--cpus-per-task=4", "#SBATCH --gres=gpu:1", "module load x", "--nthreads 1"):
        assert line in script
