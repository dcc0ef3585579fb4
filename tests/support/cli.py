"""Running the command line in this process, through the same entry point that users get."""

import contextlib
import io
from dataclasses import dataclass
from functools import cache
from unittest import mock

import pytest
import typer

from vbiopsy.cli.app import main, make_app


@dataclass
class Ran:
    status: int
    output: str


def vbiopsy(*arguments):
    output = io.StringIO()
    with (
        mock.patch("sys.argv", ["vbiopsy", *map(str, arguments)]),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return Ran(ended.value.code, output.getvalue())


@cache
def all_commands():
    """Every command and group, by the words that follow `vbiopsy`."""
    return dict(_tree(typer.main.get_command(make_app()), ()))


def _tree(command, words):
    yield words, command
    for name, child in getattr(command, "commands", {}).items():
        yield from _tree(child, (*words, name))
