"""Errors whose message is written for the user."""

import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """Input or settings that cannot be used. The message gives the cause, then the remedy.

    Where the two are given apart, a caller that knows a better remedy can raise `InputError(error.cause, its_own)`.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file that was being read before any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error.cause}", error.remedy) from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"{module} is not installed; in the vbiopsy folder, run: pip install '.[{extra}]'") from error


def described(value: object) -> str:
    """What a caller gave, for a message: a plain value as it is, and anything else by its type."""
    if isinstance(value, str | int | float | Path | None):
        return repr(value)
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    name = kind.__name__ if package in ("builtins", "__main__") else f"{package}.{kind.__name__}"
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def wrong_type(name: str, value: object, allowed: str) -> InputError:
    return InputError(f"{name} got {described(value)}", f"give {allowed}")


def as_path(name: str, value: object, allowed: str) -> Path:
    if not isinstance(value, str | PathLike):
        raise wrong_type(name, value, allowed)
    return Path(value)


def some_of(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message that must stay short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
