"""What the running command was given: its options, the files that it must not harm, and what to call those files."""

import inspect
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from markupsafe import escape

from vbiopsy.core.errors import InputError
from vbiopsy.core.places import home
from vbiopsy.runs.options import Options
from vbiopsy.runs.parameters import Parameter, parameters_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Not within a word, a relative path, a closing tag, an address or base64.
_START_OF_ABSOLUTE_PATH = re.compile(r"(?<![\w/\\+.<:~-])(?=/|\\\\|[A-Za-z]:[/\\])")


@dataclass
class Invocation:
    options: dict[str, object] = field(default_factory=dict)
    """The arguments, with each path as a `Path`."""
    out: Path | None = None
    inputs: set[Path] = field(default_factory=set)
    """Every file and folder that was named, resolved."""
    _words: dict[str, str] = field(default_factory=dict)
    """What results say in place of an absolute path that starts so."""
    _lengths: set[int] = field(default_factory=set)

    def add_input(self, path: Path, called: str) -> None:
        self._call(str(path.absolute()), called)
        if os.path.exists(path):  # noqa: PTH110 (Path's raises on a table's cell that is too long to be a name)
            self.inputs.add(path.resolve())
            self._call(str(path.resolve()), called)

    def hide_folder(self, folder: Path) -> None:
        """What lies in this folder is called by its path from there."""
        for spelling in (folder.absolute(), folder.resolve()):
            if spelling != spelling.parent:
                self._call(f"{spelling}{os.sep}", "")

    def shorten(self, text: str) -> str:
        """The text without the folders above the inputs, which may be named for a patient or a user."""
        lengths = sorted(self._lengths, reverse=True)
        pieces: list[str] = []
        done = 0
        for match in _START_OF_ABSOLUTE_PATH.finditer(text):
            start = match.start()
            beginnings = (text[start : start + length] for length in lengths)
            known = next((beginning for beginning in beginnings if beginning in self._words), None)
            if known and start >= done:
                pieces += [text[done:start], self._words[known]]
                done = start + len(known)
        return "".join(pieces) + text[done:]

    def shorten_page(self, page: str) -> str:
        escaped = Invocation()
        for path, called in self._words.items():
            escaped._call(str(escape(path)), str(escape(called)))
        return escaped.shorten(page)

    def _call(self, path: str, called: str) -> None:
        for spelling in (path, repr(path)[1:-1]):  # an OSError quotes it
            self._words.setdefault(spelling, called)
            self._lengths.add(len(spelling))


_running = ContextVar[Invocation]("invocation")


def current_invocation() -> Invocation:
    return _running.get(Invocation())


@contextmanager
def invoked(options: Options) -> Iterator[None]:
    """While a command runs, its results folder knows which files it was given."""
    invocation = Invocation(out=vars(options).get("out"))
    for parameter in parameters_of(type(options)).values():
        for path in _paths(options, parameter):
            if parameter.option.lists_files:
                for file, called in parameter.option.lists_files(path).items():
                    invocation.add_input(file, called)
            invocation.hide_folder(path.parent)
            invocation.hide_folder(path.resolve().parent)
            if parameter.name != "out":
                invocation.inputs.add(path.resolve())
    for folder in (Path.cwd(), home(), Path.home()):
        invocation.hide_folder(folder)
    token = _running.set(invocation)
    try:
        yield
    finally:
        _running.reset(token)


def _paths(options: Options, parameter: Parameter) -> list[Path]:
    value = options.value_of(parameter) if parameter.names_files else None
    values = value if isinstance(value, list | tuple) else [value]
    # Path's own expanduser raises on a file named ~x.
    return [Path(os.path.expanduser(each)) for each in values if isinstance(each, str | Path)]  # noqa: PTH111


def command(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Marks a function that writes results, so that its `ResultsFolder` and its config.yaml know its arguments."""
    signature = inspect.signature(function)

    @wraps(function)
    def invoke(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        token = _running.set(_invocation(dict(_options(bound))))
        try:
            return function(*args, **kwargs)
        finally:
            _running.reset(token)

    return invoke


def _options(bound: inspect.BoundArguments) -> Iterator[tuple[str, object]]:
    for name, value in bound.arguments.items():
        parameter = bound.signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            yield from value.items()
        elif "Path" not in repr(parameter.annotation):
            yield name, value
        elif isinstance(value, list | tuple):
            yield name, [Path(item) for item in value]
        else:
            yield name, Path(value) if isinstance(value, str) else value


def _invocation(options: dict[str, object]) -> Invocation:
    invocation = Invocation({name: value for name, value in options.items() if name not in ("out", "config")})
    out = options.get("out")
    if isinstance(out, Path):
        invocation.out = out
    cohort = options.get("cohort")
    if isinstance(cohort, Path):
        _add_cells(invocation, cohort)
    for name, value in options.items():
        for path in value if isinstance(value, list) else [value]:
            if not isinstance(path, Path):
                continue
            path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on a file named ~x)
            invocation.hide_folder(path.parent)
            invocation.hide_folder(path.resolve().parent)
            if name in invocation.options:
                invocation.inputs.add(path.resolve())
    for folder in (Path.cwd(), home(), Path.home()):
        invocation.hide_folder(folder)
    return invocation


def _add_cells(invocation: Invocation, cohort: Path) -> None:
    """Any cell may name a file: also one in a column that is not used, or in a row that is refused."""
    from vbiopsy.core.tables import read_table
    from vbiopsy.inputs.cohort import COLUMNS, file_of

    try:
        table = read_table(cohort, expect=COLUMNS)
    except InputError:
        return  # the command says why
    for cell in dict.fromkeys(table.to_numpy()[table.notna()]):
        with suppress(InputError):
            invocation.add_input(file_of(cell, cohort.absolute().parent), cell)
