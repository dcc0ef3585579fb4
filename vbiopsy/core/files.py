"""Writing that never leaves a partial file, file names made from users' text, and digests."""

import hashlib
import os
import re
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vbiopsy.core.errors import InputError, as_path

TEMPORARY_PREFIX = ".partial-"
ASSETS = Path(__file__).parent.parent / "assets"

_PLAIN_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9_-])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


_guards: list[Callable[[Path, Path], None]] = []


@contextmanager
def guarding(guard: Callable[[Path, Path], None]) -> Iterator[None]:
    """Call `guard(path, finished)` just before `finished` takes the place of `path`. It may refuse by raising."""
    _guards.append(guard)
    try:
        yield
    finally:
        _guards.remove(guard)


def _ask_guards(path: Path, finished: Path) -> None:
    for guard in tuple(_guards):
        guard(path, finished)


def move_file(finished: Path, path: Path) -> None:
    """Put a whole file in place, in one step. Both are on one disk."""
    _ask_guards(path, finished)
    finished.replace(path)


def _temporary_beside(path: Path) -> Path:
    # Image writers choose the format by the ending. The rest is left out, since Windows allows a path 260 characters.
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4().hex[:12]}{''.join(path.suffixes[-2:])}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` only if the block ends without an error."""
    temporary = _temporary_beside(path)
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        move_file(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Like `atomic_file`, for a folder. It replaces what is at `path`: the caller checks that this is allowed."""
    temporary, replaced = _temporary_beside(path), _temporary_beside(path)
    temporary.mkdir()
    try:
        yield temporary
        _ask_guards(path, temporary)
        if path.exists():
            path.rename(replaced)
        temporary.rename(path)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def without_length_limit(folder: Path) -> Path:
    """The same folder, spelt so that Windows lets the paths below it pass 260 characters."""
    resolved = folder.resolve()
    return Path(f"\\\\?\\{resolved}") if re.fullmatch("[A-Za-z]:", resolved.drive) else folder


def file_stem(identifier: str) -> str:
    """A portable file name for an identifier. An altered one gains `~` and a hash, so that two never share a file."""
    if _PLAIN_NAME.fullmatch(identifier) and not _WINDOWS_DEVICE.fullmatch(identifier):
        return identifier
    return _hashed_stem(identifier)


def file_stems(identifiers: Iterable[str]) -> dict[str, str]:
    """File names for a whole cohort, distinct also on disks that ignore letter case."""
    stems = {identifier: file_stem(identifier) for identifier in identifiers}
    uses = Counter(stem.lower() for stem in stems.values())
    return {name: stem if uses[stem.lower()] == 1 else _hashed_stem(name) for name, stem in stems.items()}


def readable_stems(names: Iterable[str]) -> dict[str, str]:
    """The ends of file names, with a hash only where two of these names would otherwise share one."""
    stems = {name: _readable(name) for name in names}
    uses = Counter(stem.lower() for stem in stems.values())
    return {name: stem if stem and uses[stem.lower()] == 1 else _hashed_stem(name) for name, stem in stems.items()}


def _readable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_-")[:60]


def _hashed_stem(identifier: str) -> str:
    return f"{_readable(identifier) or 'id'}~{hashlib.sha256(identifier.encode()).hexdigest()[:12]}"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def own_folder(given: Path | str, subfolder: str, holding: str, writer: str) -> Path:
    """The folder with the file `holding`: the one given, or `subfolder` of the results that `writer` wrote."""
    top = as_path("folder", given, f"the folder that `vbiopsy {writer}` wrote").expanduser()
    for folder in top, top / subfolder:
        if (folder / holding).is_file():
            return folder
    raise InputError(f"{given} holds no {holding}; give the folder that `vbiopsy {writer}` wrote")
