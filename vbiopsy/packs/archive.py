"""Unpacking chosen files from a RAR or ZIP archive.

The libraries only decompress. Every file is created here, as a plain file inside one folder, so no link is ever made.
"""

import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from unrar.cffi import unrarlib

from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track

MAX_ARCHIVE_BYTES = 256 * 2**30
MAX_ARCHIVE_ENTRIES = 2_000_000
ARCHIVE_SUFFIXES = (".rar", ".zip")
_BY_HAND = "unpack it with another program, and give the folder to --archive"
# From UnRAR's dll.hpp.
_RAR_END_OF_ARCHIVE, _RAR_SPLIT_OR_ENCRYPTED = 10, 0x07


@dataclass(frozen=True)
class _Entry:
    name: str
    size: int
    is_plain_file: bool
    copy_to: Callable[[BinaryIO], None]


def unpack(archive: Path, folder: Path, wanted: Callable[[str], bool]) -> list[str]:
    """Write the files whose name is `wanted` under the empty `folder`, and return the names of all files."""
    try:
        with archive.open("rb") as file:
            entries = _rar_entries if file.read(4) == b"Rar!" else _zip_entries
        names = _checked_names(archive, entries(archive, headers_only=True))
        for entry in track(entries(archive, headers_only=False), f"Unpacking {archive.name}", len(names)):
            if entry.is_plain_file and (name := _inner_name(entry.name, archive)) and wanted(name):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as file:
                    entry.copy_to(file)
    except (unrarlib.BadRarFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive} is not a whole RAR or ZIP ({error}); download it again, or {_BY_HAND}") from error
    except OSError as error:
        raise InputError(f"{archive} cannot be unpacked into {folder} ({error}); check the free space") from error
    return [name for name in names if name]


def _checked_names(archive: Path, entries: Iterator[_Entry]) -> list[str]:
    """Each entry's name, or "" if it is no plain file. Neither library gives more bytes than a header declares."""
    names, total_bytes = [], 0
    for entry in entries:
        name = _inner_name(entry.name, archive)
        names.append(name if entry.is_plain_file else "")
        total_bytes += entry.size
        if total_bytes > MAX_ARCHIVE_BYTES or len(names) > MAX_ARCHIVE_ENTRIES:
            raise InputError(
                f"{archive} unpacks to over {MAX_ARCHIVE_BYTES / 2**30:g} GiB or {MAX_ARCHIVE_ENTRIES:,} files, "
                "the limit for an archive; check that it is the right file"
            )
    return names


def _inner_name(name: str, archive: Path) -> str:
    path = PureWindowsPath(name)  # Windows' rules know both kinds of slash, and drive letters
    if path.anchor or any(PureWindowsPath(part).drive or part.rstrip(" ") == ".." for part in path.parts):
        raise InputError(f"{archive} holds {name!r}, a path that leads out of its folder; do not use this archive")
    return "/".join(path.parts)


def _zip_entries(archive: Path, *, headers_only: bool) -> Iterator[_Entry]:
    with zipfile.ZipFile(archive) as opened:

        def copy(member: zipfile.ZipInfo, file: BinaryIO) -> None:
            with opened.open(member) as content:
                shutil.copyfileobj(content, file)

        for member in opened.infolist():
            plain = not (member.is_dir() or stat.S_ISLNK(member.external_attr >> 16))
            yield _Entry(member.filename, member.file_size, plain, partial(copy, member))


def _rar_entries(archive: Path, *, headers_only: bool) -> Iterator[_Entry]:
    opener = unrarlib.RarArchive.open_for_metadata if headers_only else unrarlib.RarArchive.open_for_processing
    with opener(archive) as opened:
        # The binding's own loop would take a damaged header for the end of the archive.
        while (code := unrarlib.RARReadHeaderEx(opened.handle, fields := unrarlib.RARHeaderDataEx())) == 0:
            if fields.Flags & _RAR_SPLIT_OR_ENCRYPTED:
                raise InputError(f"{archive} is encrypted, or is one of several volumes; {_BY_HAND}")
            member = _RarMember(unrarlib.RarHeader(opened, fields))
            plain = not (fields.Flags & unrarlib.FLAGS_RHDF_DIRECTORY or fields.RedirType)
            yield _Entry(member.header.FileNameW, fields.UnpSizeHigh << 32 | fields.UnpSize, plain, member.copy_to)
            if headers_only or not plain:
                member.header.skip()
            elif not member.was_read:
                member.header.test()  # skipping would not notice that the archive is cut short here
        if code != _RAR_END_OF_ARCHIVE:
            raise unrarlib.BadRarFile(code, f"a header is damaged: error code {code}")


@dataclass
class _RarMember:
    header: unrarlib.RarHeader
    was_read: bool = False

    def copy_to(self, file: BinaryIO) -> None:
        errors = []

        def write(block: bytes) -> None:
            try:
                file.write(block)
            except OSError as error:  # an exception cannot pass through the C library
                errors.append(error)

        self.was_read = True
        self.header.test(write)
        if errors:
            raise errors[0]
