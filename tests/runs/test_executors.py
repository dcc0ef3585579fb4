import os
import shlex
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support.jobs import misbehave, wait_for_release
from tests.support.waiting import eventually
from vbiopsy.core.errors import InputError
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.executors import cluster, memory
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.local import default_workers
from vbiopsy.runs.executors.settings import SlurmSettings
from vbiopsy.runs.executors.slurm import slurm_cluster, slurm_options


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
        ("gpu", "the GPU ran out of memory", {}),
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
        "from vbiopsy.runs.config import Config\n"
        "from vbiopsy.runs.executors.each import run_each\n"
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
    script = slurm.SLURMJob("tcp://127.0.0.1:8786", name="0", **slurm_options(settings)).job_script()
    for line in ("#SBATCH -p gpu", "--cpus-per-task=4", "#SBATCH --gres=gpu:1", "module load x", "--nthreads 1"):
        assert line in script


def test_libraries_that_load_in_a_worker_find_no_pipe_on_standard_input():
    assert outcomes(["stdin", "a"], workers=1) == {"stdin": True, "a": "A"}


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": 3 * 10**9}),
        ("0::/", {"memory.max": 3 * 10**9}),
        ("5:cpu:/other\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 3 * 10**9}),
    ],
)
def test_a_containers_or_an_allocations_memory_limit_counts(tmp_path, monkeypatch, own, limits):
    for name, content in {"own": own, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr("vbiopsy.runs.executors.local.usable_cores", lambda: 64)
    assert (memory.usable_memory_gb(), default_workers(16)) == (3, 1)


@pytest.fixture
def sbatch(tmp_path, monkeypatch):
    """Makes a stand-in for sbatch from a line of shell, and gives settings that keep the scheduler on loopback."""
    pytest.importorskip("dask_jobqueue")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def make(line):
        for name, script in {"sbatch": line, "scancel": "true"}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        addresses = psutil.net_if_addrs()
        loopback = next(name for name in addresses if any(one.address == "127.0.0.1" for one in addresses[name]))
        return {"interface": loopback}

    return make


def test_a_job_that_sbatch_refuses_ends_the_command_in_sbatchs_words(sbatch):
    slurm = sbatch("echo 'sbatch: error: Invalid account' >&2; exit 1")
    with pytest.raises(InputError, match=r"sbatch refused the job \(sbatch: error: Invalid account\)"):
        outcomes(["a"], slurm=slurm)


def test_an_accepted_job_is_given_its_interface_and_a_key_in_the_shared_folder(sbatch, tmp_path):
    slurm = SlurmSettings(**sbatch(f'cp "$1" {tmp_path}/job; echo Submitted batch job 7'))
    with slurm_cluster(slurm, 1, tmp_path / "my results"):
        words = shlex.split((tmp_path / "job").read_text().splitlines()[-1])
        key = Path(words[words.index("--tls-key") + 1])
        assert (key.parent, key.is_file()) == (tmp_path / "my results", True)
        assert words[words.index("--interface") + 1] == slurm.interface
