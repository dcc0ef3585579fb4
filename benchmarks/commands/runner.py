"""Running the jobs of one release, each in a folder of its own."""

import json
import shutil
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.commands import caller
from benchmarks.commands.job import Job
from benchmarks.commands.measure import TIMED_OUT, Measurement, Watched
from benchmarks.commands.releases import Release

# Without -P, the current folder would come before the release.
PYTHON = [sys.executable, "-P"]
VBIOPSY = str(Path(sys.executable).with_name("vbiopsy"))


class NotPreparedError(Exception):
    """A command whose results are another's input has failed."""


class Runner:
    def __init__(self, release: Release, out: Path, limit_s: float) -> None:
        self.release = release
        self.out = out
        self._limit_s = limit_s
        self._python: Watched | None = None

    def type(self, job: Job, mode: str, *, terminal: bool, until: str) -> Measurement:
        """On the command line."""
        folder = self._folder(job)
        command = [VBIOPSY, *job.as_words(folder / "out")]
        environment = self.release.environment | {"VBIOPSY_HOME": str(folder / "home")}
        with closing(Watched(command, environment, terminal=terminal)) as process:
            return self._noted(job, process.measure(folder / f"{mode}.log", self._limit_s, until))

    def call(self, job: Job, mode: str) -> Measurement:
        """In the Python process of the last call, unless that has been ended."""
        folder = self._folder(job)
        if self._python is None:
            self._python = Watched([*PYTHON, caller.__file__], self.release.environment, terminal=True)
        self._python.send(json.dumps(job.as_call(folder / "out") | {"home": folder / "home"}, default=str))
        measured = self._python.measure(folder / f"{mode}.log", self._limit_s, caller.ENDED)
        if measured.status == TIMED_OUT or self._python.exit_status():
            self.end_python()
        return self._noted(job, measured)

    def end_python(self) -> None:
        if self._python:
            self._python.close()
        self._python = None

    def import_torch(self) -> Measurement:
        with closing(Watched([*PYTHON, "-c", "import torch"], self.release.environment, terminal=True)) as process:
            return process.measure(self.out / "import-torch.log", self._limit_s)

    def empty(self, job: Job) -> None:
        """Its results, and also the user's cache but for the aliases by which results name their inputs."""
        folder = self._folder(job)
        for name in "out", "home":
            if (folder / name).exists():
                shutil.rmtree(folder / name)
        (folder / "done").unlink(missing_ok=True)
        (folder / "home").mkdir(parents=True)
        (self.out / "places").mkdir(exist_ok=True)
        (folder / "home/places").symlink_to(self.out / "places")

    def results_of(self, job: Job) -> Path:
        """Made outside any timing, unless an earlier run left them."""
        folder = self._folder(job)
        if not (folder / "done").exists():
            print(f"preparing {job.key} with {self.release.name}", flush=True)
            self.empty(job)
            measured = self.call(job, "preparation")
            if measured.failed:
                raise NotPreparedError(f"{job.key} ended with {measured.status}: {measured.last_line}")
        return folder / "out"

    def _folder(self, job: Job) -> Path:
        return self.out / "results" / self.release.name / job.key

    def _noted(self, job: Job, measured: Measurement) -> Measurement:
        if not measured.failed:
            (self._folder(job) / "done").touch()
        return measured
