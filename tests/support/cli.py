"""Running the command line in this process, through the same entry point that users get."""

import contextlib
import io
from dataclasses import dataclass
from unittest import mock

import pytest

from vbiopsy.cli.app import main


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
