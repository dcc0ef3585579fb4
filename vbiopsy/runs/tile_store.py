"""The features of slides' tiles, kept so that no command embeds what another has.

They are patient data, so they lie only in the results folder of the command that made them, and go when it is deleted.
The user's vbiopsy home has only a note of which folders to look in.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file, file_digest
from vbiopsy.core.places import home
from vbiopsy.core.settings import Settings
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import read_bag
from vbiopsy.histology.embedder import Known
from vbiopsy.histology.source import with_companions
from vbiopsy.runs.folder import TILE_FEATURES
from vbiopsy.runs.resume import code_digest, file_stamps, fingerprint

_DAMAGE = (OSError, ValueError, LookupError, EOFError, BadZipFile, InputError)


class BagRows(Settings):
    """One slide's tiles in a bag that `embed` wrote."""

    name: str
    """In the results folder."""
    digest: str
    start: int
    stop: int


class _About(Settings):
    state: str
    """Of the slide's files and of the code."""
    bag: BagRows | None = None


@dataclass(frozen=True)
class TileStore:
    out: Path | None
    """The results folder that new features go to. Without one, those of other folders are still used."""

    def shelf(self, slide: Path, space: FeatureSpace, side_px: int) -> "SlideShelf":
        slide = slide.resolve()
        key = fingerprint(ascii(slide), space, side_px)
        return SlideShelf(self.out and self.out.resolve(), key, slide_state(slide), side_px)


def slide_state(slide: Path) -> str:
    return fingerprint(file_stamps(with_companions(slide.resolve())), code_digest("core", "histology", "learn"))


@dataclass(frozen=True)
class SlideShelf:
    """A file that is gone, damaged, outdated or cannot be written costs only time, so none is an error."""

    out: Path | None
    key: str
    state: str
    side_px: int

    def recall(self) -> Known:
        known: Known = {}
        for folder in self._folders():
            loose, bag = self._read(folder)
            known |= loose | self._in_bag(folder, bag)
        return known

    def add(self, tiles: Known) -> None:
        if self.out:
            loose, bag = self._read(self.out)
            self._write(self.out, loose | tiles, bag)

    def refer_to(self, bag: BagRows, centers_px: NDArray[np.float64]) -> None:
        """These tiles are about to be in a bag of the results folder, and need not be on the disk twice."""
        assert self.out
        loose, earlier = self._read(self.out)
        tiles = loose | self._in_bag(self.out, earlier)
        for corner in self._corners(centers_px):
            tiles.pop(corner, None)
        self._write(self.out, tiles, bag)

    @property
    def _notes(self) -> Path:
        return home() / "embedded" / self.key

    def _file(self, folder: Path) -> Path:
        return folder / TILE_FEATURES / f"{self.key}.npz"

    def _folders(self) -> list[Path]:
        folders = {self.out} if self.out else set()
        for note in self._notes.glob("[!.]*"):
            with suppress(OSError):
                folder = Path(os.fsdecode(note.read_bytes()))
                if self._file(folder).exists():
                    folders.add(folder)
                else:
                    note.unlink()
        return sorted(folders)

    def _read(self, folder: Path) -> tuple[Known, BagRows | None]:
        with suppress(*_DAMAGE), self._file(folder).open("rb") as file, np.load(file) as stored:
            about = _About.model_validate_json(stored["about"].item())
            if about.state == self.state:
                corners = [(left, top) for left, top in stored["corners"].tolist()]
                return dict(zip(corners, stored["features"], strict=True)), about.bag
        return {}, None

    def _in_bag(self, folder: Path, rows: BagRows | None) -> Known:
        with suppress(*_DAMAGE):
            if rows and file_digest(folder / rows.name) == rows.digest:
                bag = read_bag(folder / rows.name)
                assert bag.centers_px is not None
                corners = self._corners(bag.centers_px[rows.start : rows.stop])
                return dict(zip(corners, bag.features[rows.start : rows.stop], strict=True))
        return {}

    def _corners(self, centers_px: NDArray[np.float64]) -> list[tuple[int, int]]:
        return [(round(left), round(top)) for left, top in (centers_px - self.side_px / 2).tolist()]

    def _write(self, folder: Path, tiles: Known, bag: BagRows | None) -> None:
        about = _About(state=self.state, bag=bag).model_dump_json()
        with suppress(OSError):
            with atomic_file(self._file(folder)) as temporary:
                np.savez(temporary, about=about, corners=list(tiles), features=list(tiles.values()))
            with atomic_file(self._notes / fingerprint(ascii(folder))) as temporary:
                temporary.write_bytes(bytes(folder))
