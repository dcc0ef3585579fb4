"""The ways in which a job is run."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from benchmarks.commands.case import Case
from benchmarks.commands.job import Job
from benchmarks.commands.measure import Measurement
from benchmarks.commands.runner import Runner


@dataclass(frozen=True)
class Mode:
    about: str
    python: bool = False
    fresh_process: bool = True
    empty_folder: bool = True
    terminal: bool = True
    after: str = ""
    """The mode that must come before it."""


MODES = {
    "cli-cold": Mode("the command line, on a terminal, with an empty results folder"),
    "cli-repeat": Mode("the same again, on the finished folder", empty_folder=False, after="cli-cold"),
    "cli-log": Mode("as cli-cold, but its output goes to a log", terminal=False),
    "python-cold": Mode("a fresh Python, to the end of its first call, with an empty folder", python=True),
    "python-warm": Mode(
        "a second call in that process, with an empty folder", python=True, fresh_process=False, after="python-cold"
    ),
    "python-repeat": Mode(
        "a further call in that process, on the finished folder",
        python=True,
        fresh_process=False,
        empty_folder=False,
        after="python-cold",
    ),
    "together": Mode(
        "all cases in one Python process: the cheapest proof that they run", python=True, fresh_process=False
    ),
}


def measure_modes(runner: Runner, case: Case, job: Job, asked: Collection[str]) -> Iterator[tuple[str, Measurement]]:
    """The modes that were asked for and that the case has, each after the one that it needs."""
    failed: dict[str, str] = {}
    for name in _modes_of(case, job, asked):
        mode = MODES[name]
        if mode.after in failed:
            measured = Measurement("not run", f"{failed[mode.after]} failed")
        else:
            measured = _measure(runner, case, job, name)
        if measured.failed:
            failed.setdefault(mode.after or name, name)
        yield name, measured


def _modes_of(case: Case, job: Job, asked: Collection[str]) -> list[str]:
    if "together" in asked and not job.has_function:
        asked = {*asked, "cli-cold"}
    wanted = {name for name in asked if case.repeats or MODES[name].empty_folder}
    wanted |= {MODES[name].after for name in wanted}
    return [name for name, mode in MODES.items() if name in wanted and (job.has_function or not mode.python)]


def _measure(runner: Runner, case: Case, job: Job, name: str) -> Measurement:
    mode = MODES[name]
    if mode.empty_folder:
        runner.empty(job)
    if mode.fresh_process:
        runner.end_python()
    if mode.python:
        return runner.call(job, name)
    return runner.type(job, name, terminal=mode.terminal, until=case.until)
