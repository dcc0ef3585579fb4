"""A watched child process that does one job at a time, and is replaced when it dies.

A pool from multiprocessing would lose every job in flight with one worker, could not stop a single hung job, would
import the user's script again, and could not start inside a Dask worker.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import psutil

from vbiopsy.runs.executors.memory import usable_memory_gb
from vbiopsy.runs.executors.outcome import Failure, Job, Result
from vbiopsy.runs.executors.settings import ExecutorSettings

THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
WATCH_INTERVAL_S = 0.2


class Worker:
    def __init__(self, settings: ExecutorSettings, threads: int) -> None:
        self._timeout_minutes = settings.timeout_minutes
        self._memory_gb = settings.memory_gb or 0.75 * usable_memory_gb()
        self._threads = threads
        self._retired = False
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, work: Callable[[Job], Result], job: Job) -> Result | Failure:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = self._start()
        process = self._process
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(_exchange, process, pickle.dumps((work, job)))
            deadline = time.monotonic() + 60 * self._timeout_minutes
            while not wait([reply], WATCH_INTERVAL_S).done:
                if breach := self._breach(process, deadline):
                    self.stop()
                    return Failure(breach)
        try:
            return reply.result()
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.stop()
            return Failure(
                f"the worker died (status {process.returncode}), from a damaged file or a lack of memory; "
                "check this patient's files, or use fewer --workers"
            )

    def retire(self) -> None:
        """Stop for good, even if another thread is just starting a job."""
        self._retired = True
        self.stop()

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(OSError):
                    pipe.close()

    def _start(self) -> subprocess.Popen[bytes]:
        threads = [f"{library}_NUM_THREADS" for library in THREAD_VARIABLES] + ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"]
        environment = (
            os.environ | dict.fromkeys(threads, str(self._threads)) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        )
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "vbiopsy.runs.executors.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C goes to the parent alone, which then stops its workers
        )

    def _breach(self, process: subprocess.Popen[bytes], deadline: float) -> str:
        if self._retired:
            return "the command was interrupted"
        if time.monotonic() > deadline:
            return (
                f"stopped after {self._timeout_minutes:g} minutes; "
                "check this patient's files, or raise executor.timeout_minutes"
            )
        with suppress(psutil.Error):
            if psutil.Process(process.pid).memory_info().rss > self._memory_gb * 1e9:
                return (
                    f"stopped for using over {self._memory_gb:.3g} GB of memory; "
                    "check this patient's files, or raise executor.memory_gb"
                )
        return ""


def _exchange(process: subprocess.Popen[bytes], message: bytes) -> Any:
    assert process.stdin is not None
    assert process.stdout is not None
    pickle.dump(message, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)
