"""Tables that are held in memory under a path, and read as if they were the file there. Nothing reaches the disk."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_held = ContextVar[Mapping[Path, str]]("held tables")


@contextmanager
def holding(path: Path, text: str) -> Iterator[Path]:
    """`text` is CSV, with commas."""
    token = _held.set({**_held.get({}), path.absolute(): text})
    try:
        yield path
    finally:
        _held.reset(token)


def held_text(path: Path) -> str | None:
    return _held.get({}).get(path.absolute())


def exists(path: Path) -> bool:
    """Use it in place of `Path.exists` for an option that may have been given a DataFrame."""
    return held_text(path) is not None or path.exists()
