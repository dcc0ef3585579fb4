"""A CSV, TSV or XLSX file as rows of text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

from vbiopsy.core.errors import InputError
from vbiopsy.core.tables.held import held_text

MAX_TABLE_BYTES = 2 * 1024**3
MAX_TABLE_CELLS = 100_000_000
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# What Excel writes as "CSV UTF-8" and as "CSV", in the order tried. Its "Unicode text" has a byte-order mark.
ENCODINGS = ("utf-8", "windows-1252")
SEPARATORS = "\t;,|"  # on a tie the earlier wins: commas also occur inside numbers and names
SAMPLED_LINES = 40


@dataclass(frozen=True)
class Grid:
    rows: dict[int, list[str]]
    """Cells by the row number that a spreadsheet shows. Empty rows are left out."""
    separator: str | None
    """None for a sheet of a workbook."""
    sheet: str = ""
    hidden: bool = False


def is_table(path: Path) -> bool:
    """By its name. The last three of the suffixes are tables that are then refused, with a remedy."""
    return held_text(path) is not None or (path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir())


def read_grids(path: Path) -> Iterator[Grid]:
    """The file's only grid, or one for each sheet of a workbook."""
    held = held_text(path)
    if held is not None:
        yield _collect(path, csv.reader(io.StringIO(held, newline="")), ",")
        return
    if not path.is_file():
        raise InputError(f"there is no table at {path}; check the path")
    _check_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a {suffix} file; save it as XLSX or CSV")
    yield from _sheets(path) if suffix in (".xlsx", ".xlsm") else [_delimited(path)]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(f"{path} holds over {MAX_TABLE_BYTES / 1024**3:g} GiB, the limit for a table; split it")


def _collect(path: Path, rows: Iterable[Iterable[str]], separator: str | None) -> Grid:
    kept, n_cells = {}, 0
    for number, row in enumerate(rows, start=1):
        cells = list(map(str.strip, row))
        n_cells += len(cells)
        if n_cells > MAX_TABLE_CELLS:
            raise InputError(f"{path} has over {MAX_TABLE_CELLS:,} cells, the limit for a table; split it")
        if any(cells):
            kept[number] = cells
    return Grid(kept, separator)


def _delimited(path: Path) -> Grid:
    lines = io.StringIO(_text(path), newline="")
    sample = list(islice(lines, SAMPLED_LINES))
    separator = _separator(sample)
    rows = csv.reader(chain(sample, lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return _collect(path, rows, separator)
    except csv.Error as error:
        raise InputError(f"{path} has a stray or unclosed quotation mark ({error}); save it again as CSV") from error


def _text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    content = bytearray()
    try:
        with opener(path, "rb") as file:
            for block in iter(lambda: file.read(2**20), b""):
                content += block
                _check_size(path, len(content))  # a compressed file's header does not give its true size
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}); copy it again") from error
    text = _decoded(bytes(content))
    if text is None or "\0" in text:
        raise InputError(f'{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as "CSV UTF-8" or as XLSX')
    return text


def _decoded(content: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")

    from bs4 import UnicodeDammit  # slow to import, and few tables need it

    decoded = UnicodeDammit(content, user_encodings=ENCODINGS)
    text = decoded.unicode_markup or ""
    return None if text and decoded.contains_replacement_characters else text


def _separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into one same number of cells."""

    unquoted = re.sub(r'"[^"]*"', "", "".join(lines)).splitlines()

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    return max(SEPARATORS, key=agreement)


def _sheets(path: Path) -> Iterator[Grid]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some writers record a wrong size, which would cut the table short
                grid = _collect(path, (map(_shown, row) for row in sheet.iter_rows()), None)
                yield replace(grid, sheet=sheet.title, hidden=sheet.sheet_state != "visible")
    except (OSError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a readable XLSX workbook ({error}); save it again") from error


def _shown(cell: Any) -> str:
    """A cell as text. The number 7 in the format 000 is the identifier 007."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return str(value)
