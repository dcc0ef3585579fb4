"""The benchmark of all commands keeps up with the command line."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.commands.case import SIZES, Setup
from benchmarks.commands.cases import CASES
from benchmarks.commands.releases import NEW, Release
from tests.support.cli import all_commands


class WithoutInputs(Setup):
    def input(self, write, *arguments):
        return Path("input")

    def results_of(self, job):
        return Path("results")


@pytest.mark.parametrize("size", SIZES)
def test_every_command_has_a_case_whose_command_line_parses(size, tmp_path):
    setup = WithoutInputs(SimpleNamespace(release=Release(NEW, tmp_path, "pancancer"), out=tmp_path), size)
    jobs = [case.job(setup) for case in CASES.values()]
    commands = {" ".join(words): each for words, each in all_commands().items() if not hasattr(each, "commands")}
    assert set(commands) - {job.command for job in jobs} == set()
    for job in jobs:
        if job.has_function:
            commands[job.command].make_context("vbiopsy", job.as_words(tmp_path)[len(job.command.split()) :])
