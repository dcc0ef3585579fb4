"""The files of a finished command, on disk or in memory, and the link from a DataFrame back to them."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.tables.write import unescape

_ORIGIN = "vbiopsy"
_ROW_NAMES = ("patient", "slide", "tile")
_IDENTIFIERS = (*_ROW_NAMES, "person", "file")
_WORDS = ("group", "fold", "score", "target", "item", "reader", "stage", "message")
_OF_NUMBERS = (
    "scores",
    "real_scores",
    "scores_without_generator",
    "mean_vector_scores",
    "features",
    "radiomics",
    "means",
)
"""Users name the columns of these tables, so one named `score` or `stage` holds numbers there."""


@dataclass(frozen=True, eq=False)
class Files:
    folder: Path | None
    contents: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """By path from the top, where there is no folder."""

    @classmethod
    def taken_from(cls, folder: Path) -> Self:
        found = sorted(filter(Path.is_file, folder.rglob("*")))
        return cls(None, {file.relative_to(folder).as_posix(): file.read_bytes() for file in found})

    def has(self, name: str) -> bool:
        return name in self.contents if self.folder is None else (self.folder / name).is_file()

    def read(self, name: str) -> bytes:
        if not self.has(name):
            raise InputError(f"these results have no {name}; their tables are {', '.join(self.table_names)}")
        return self.contents[name] if self.folder is None else (self.folder / name).read_bytes()

    def inside(self, name: str) -> "Files":
        if self.folder is not None:
            return Files(self.folder / name)
        prefix = f"{name}/"
        return Files(
            None, {key.removeprefix(prefix): each for key, each in self.contents.items() if key.startswith(prefix)}
        )

    @property
    def table_names(self) -> list[str]:
        names = self.contents if self.folder is None else [file.name for file in self.folder.glob("*.csv")]
        return sorted(name.removesuffix(".csv") for name in names if name.endswith(".csv") and "/" not in name)

    def table(self, name: str) -> pd.DataFrame:
        """A table with a row for each patient is indexed by patient, and one of agreement by its target."""
        file = f"{name}.csv"
        content = self.read(file)
        if not content.strip():
            return pd.DataFrame()
        frame = pd.read_csv(
            io.BytesIO(content),
            dtype=dict.fromkeys(_IDENTIFIERS if name in _OF_NUMBERS else (*_IDENTIFIERS, *_WORDS), str),
            keep_default_na=False,
            na_values=[""],
            float_precision="round_trip",
        ).rename(columns=unescape)
        for column in frame.columns[[not pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]]:
            frame[column] = frame[column].map(_unescaped)
        first = frame.columns[0]
        is_keyed = first in _ROW_NAMES and (name in _OF_NUMBERS or "score" not in frame)
        if is_keyed or name in ("agreement", "agreement_adjusted"):
            frame = frame.set_index(first)
        return self.link(frame, file)

    def link(self, frame: pd.DataFrame, name: str, kind: str = "of values") -> pd.DataFrame:
        """A command that is given this frame then finds what lies beside the file, such as the folds."""
        frame.attrs[_ORIGIN] = Origin(self, name, kind)
        return frame

    def write(self, folder: Path) -> Path:
        """A copy, in a new or empty folder."""
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not an empty folder; choose another")
        source = self if self.folder is None else Files.taken_from(self.folder)
        with atomic_folder(folder.absolute()) as temporary:
            for name, content in source.contents.items():
                (temporary / name).parent.mkdir(parents=True, exist_ok=True)
                (temporary / name).write_bytes(content)
        return folder


class Origin(str):
    """The file that a DataFrame was read from. To pandas, which copies, compares and stores it, this is a digest."""

    files: Files
    name: str
    kind: str
    """As in `Option.table`."""

    def __new__(cls, files: Files, name: str, kind: str) -> Self:
        origin = super().__new__(cls, hashlib.sha256(files.read(name)).hexdigest())
        origin.files = files if files.folder is None else Files(files.folder.absolute())
        origin.name = name
        origin.kind = kind
        return origin

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def origin_of(table: pd.DataFrame | pd.Series) -> Origin | None:
    """None also where the file has changed since, for what lies beside it is then another run's."""
    origin = table.attrs.get(_ORIGIN)
    if not isinstance(origin, Origin) or not origin.files.has(origin.name):
        return None
    return origin if origin == Origin(origin.files, origin.name, origin.kind) else None


def _unescaped(cell: object) -> object:
    return unescape(cell) if isinstance(cell, str) else cell
