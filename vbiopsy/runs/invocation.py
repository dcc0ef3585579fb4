"""What the running command was given: the files that it must not harm, and what to call those files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import escape

from vbiopsy.core.places import home
from vbiopsy.runs.options import Options
from vbiopsy.runs.parameters import Parameter, parameters_of

# Not within a word, a relative path, a closing tag, an address or base64.
_START_OF_ABSOLUTE_PATH = re.compile(r"(?<![\w/\\+.<:~-])(?=/|\\\\|[A-Za-z]:[/\\])")
# Pictures are most of a page, and hold no path.
_PICTURE = re.compile(r'(;base64,[A-Za-z0-9+/=]+")')


@dataclass
class Invocation:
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
        pieces = _PICTURE.split(page)
        pieces[::2] = map(escaped.shorten, pieces[::2])
        return "".join(pieces)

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
    return [Path(each) for each in values if isinstance(each, str | Path)]
