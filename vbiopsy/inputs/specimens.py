"""The one reader of feature tables and bags; with a pack, also of tiles and slides, which it embeds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.space import FeatureSpace
from vbiopsy.core.tables import column_key, is_table, read_features
from vbiopsy.histology.bags import Bag, read_bag
from vbiopsy.histology.inputs import HistologyFiles, find_histology
from vbiopsy.histology.outlining import beside
from vbiopsy.histology.parts import Part, embed_plan
from vbiopsy.histology.plan import plan_files, require_one_annotation_each
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.source import is_auto
from vbiopsy.histology.tiles import Pixels, read_tile
from vbiopsy.histology.tumor import NOT_TUMOR, Choice
from vbiopsy.inputs.auto_roi import load_finder, write_choice
from vbiopsy.inputs.columns import is_bookkeeping, outcome_columns
from vbiopsy.packs.columns import feature_columns
from vbiopsy.packs.likeness import require_like_pack
from vbiopsy.packs.manifest import read_manifest
from vbiopsy.packs.pack import Pack
from vbiopsy.packs.tumor import find_tumor_score
from vbiopsy.report.tumor import ShownChoice
from vbiopsy.runs.folder import ResultsFolder, writer_of
from vbiopsy.runs.pack_choice import recorded_pack
from vbiopsy.runs.resume import file_stamps, fingerprint, weights_stamp
from vbiopsy.runs.status import Status, failures_among
from vbiopsy.runs.tile_store import TileStore
from vbiopsy.runs.tumor_key import tumor_score_key


@dataclass(frozen=True)
class Specimen:
    """A slide or a bag; or else all the rows of a table, or all the tiles of a folder, each standing for itself."""

    name: str
    features: np.ndarray
    row_names: tuple[str, ...]
    tile: Callable[[int], Pixels] | None = None
    """Reads the real tile of one row."""
    bag: Bag | None = None
    slide: Path | None = None
    is_whole: bool = True
    """Whether every tile could be read."""


class SpecimenReader(ABC):
    """Iterate once: only one slide is in memory at a time, and one that fails is noted in `statuses`."""

    kind: Literal["table", "tile", "slide", "bag"] = "table"
    identifier: str = "file"
    """What gave the rows their names: for a table that has been read, its column."""

    def __init__(self, path: Path | str, out: Path | str) -> None:
        self.path = Path(path)
        self.statuses: list[Status] = []
        self.notes: list[str] = []
        if not is_table(self.path):
            self.found = find_histology(self.path, skip=Path(out))
            self.kind = self.found.kind
            self.notes += self.found.notes

    @property
    def pooled(self) -> bool:
        """Whether a specimen's rows are the tiles of one slide or patient."""
        return self.kind in ("slide", "bag")

    @property
    def failures(self) -> tuple[str, ...]:
        return failures_among(self.statuses)

    def __iter__(self) -> Iterator[Specimen]:
        yield from self._specimens()
        self.require_some()

    def require_some(self) -> None:
        if len(self.failures) == len(self.statuses):
            raise InputError(f"nothing in {self.path} can be used: {some_of(self.failures, 3)}")

    def read(self, name: str) -> Specimen | None:
        """One slide or bag. Its status is noted, and tells why if there is none."""
        file = self._files[name]
        try:
            part = self._part(name, file)
        except InputError as error:
            self.statuses.append(Status(name, "failed", "histology", str(error)))
            return None
        self.statuses.append(Status(name, message=part.note))
        rows = tuple(f"{name}_{number}" for number in range(1, len(part.bag.features) + 1))
        slide = file if self.kind == "slide" else None
        return Specimen(name, part.bag.features, rows, part.tile, part.bag, slide, part.is_whole)

    @cached_property
    def _files(self) -> dict[str, Path]:
        return self.found.by_name

    @abstractmethod
    def _features_among(self, values: pd.DataFrame) -> pd.DataFrame:
        """Of a table's columns of numbers."""

    @abstractmethod
    def _part(self, name: str, file: Path) -> Part:
        """One slide or bag."""

    def _specimens(self) -> Iterator[Specimen]:
        if self.kind == "table":
            yield self._table()
            return
        for name in track(self._files, f"Reading {self.kind}s"):
            specimen = self.read(name)
            if specimen:
                yield specimen

    def _table(self) -> Specimen:
        table = read_features(self.path)
        self.notes += table.notes
        self.identifier = table.identifier
        values = self._features_among(table.values)
        unused = [*table.text_columns, *table.values.columns.difference(values.columns)]
        if unused:
            self.notes.append(f"Columns that are not features were set aside: {some_of(unused)}.")
        gaps = (~(values.abs() <= np.finfo(np.float32).max)).sum(axis=1)
        self.statuses += [
            Status(name, "failed", "table", f"{count} of its features are missing") if count else Status(name)
            for name, count in zip(values.index, gaps, strict=True)
        ]
        whole = values[gaps == 0]
        return Specimen(self.path.name, whole.to_numpy(np.float32), tuple(whole.index))


class Specimens(SpecimenReader):
    """Any kind of input, in a pack's feature space."""

    def __init__(
        self,
        path: Path | str,
        pack: Pack,
        settings: HistologySettings,
        *,
        out: Path | str,
        roi: Path | str | None = None,
        mpp: float | None = None,
    ) -> None:
        super().__init__(path, out)
        self.pack = pack
        self.settings = settings
        self.roi = Path(roi) if roi else None
        self.mpp = mpp
        self.choices: list[ShownChoice] = []
        self._results: ResultsFolder | None = None
        self._store = TileStore(Path(out))
        if self.kind != "table":
            require_one_annotation_each(self.found, self.roi)
        elif roi or mpp:
            raise InputError(f"{self.path} is a table, to which --roi and --mpp do not apply; leave them out")
        if self.kind == "tile" and roi and mpp:
            self.kind = "slide"
        self._tumor_score = find_tumor_score(pack.folder, settings) if is_auto(roi) else None

    def write_choices_to(self, folder: ResultsFolder) -> None:
        """Where roi is `auto`, each slide's outline and thumbnail then go there, and are listed in `choices`."""
        self._results = folder

    def read(self, name: str) -> Specimen | None:
        if self.kind == "slide":
            _ = self.pack.extractor  # a missing extractor is a fault of the command, not of every slide
        return super().read(name)

    def key_of(self, name: str) -> str:
        """Changes whenever what is read of this slide or bag would, in one pack."""
        try:
            plan = plan_files(name, self._only(self._files[name]), self.roi, self.mpp, self.settings)
        except InputError as error:  # Reading it will fail alike, and note why.
            return str(error)
        return fingerprint(ascii(plan), file_stamps(plan.paths), self._shared_key)

    @cached_property
    def _shared_key(self) -> str:
        chooser = tumor_score_key(self._tumor_score) if self._tumor_score else None
        return fingerprint(self.settings, weights_stamp(self.pack.space, self.pack.extractor_weights), chooser)

    def _specimens(self) -> Iterator[Specimen]:
        yield from [self._tiles()] if self.kind == "tile" else super()._specimens()

    def _features_among(self, values: pd.DataFrame) -> pd.DataFrame:
        space = self.pack.space
        values = feature_columns(values, space.feature_dim)
        if values.shape[1] != space.feature_dim:
            raise InputError(
                f"{self.path} has {values.shape[1]} columns of numbers, but the pack {self.pack.name} takes "
                f"{space.feature_dim} features from {space.extractor}; choose the pack that matches"
            )
        if known := space_of_result(self.path) or self.settings.stated_space(space):
            space.require_same(known, ours="the pack", theirs=str(self.path))
        else:
            require_like_pack(values.to_numpy(), self.pack.folder, str(self.path))
            self.notes.append(f"{self.path.name} does not record its feature space, and is taken to be in the pack's.")
        return values

    def _part(self, name: str, file: Path) -> Part:
        return self._embed(name, self._only(file))

    def _only(self, file: Path) -> HistologyFiles:
        return replace(self.found, files=(file,), notes=())

    def _tiles(self) -> Specimen:
        part = self._embed(self.path.name, self.found)
        self.notes.append(f"{part.note}.")
        used = {origin.name for origin in part.bag.origins}
        for name, file in self.found.by_name.items():
            self.statuses.append(Status(name) if name in used else self._skipped(name, file))
        return Specimen(self.path.name, part.bag.features, part.bag.tile_names, part.tile)

    def _skipped(self, name: str, file: Path) -> Status:
        try:
            read_tile(file, None if self.mpp else self.pack.space.tile_px)
        except InputError as error:
            return Status(name, "failed", "histology", str(error))
        if self._tumor_score:
            return Status(name, message=NOT_TUMOR)
        return Status(name, "failed", "histology", "it gives no tile: it is smaller than one, or is background")

    def _embed(self, name: str, found: HistologyFiles) -> Part:
        plan = plan_files(name, found, self.roi, self.mpp, self.settings)
        finder = None
        if self._tumor_score:
            show = partial(self._show, self._results, name) if self._results else None
            finder = load_finder(self._tumor_score, self.settings, str(self.pack.device), show)
        pack = self.pack
        parts = embed_plan(plan, pack.space, lambda: pack.extractor, self.settings, finder=finder, store=self._store)
        return parts.parts[0]

    def _show(self, folder: ResultsFolder, name: str, choice: Choice) -> None:
        self.choices.append(write_choice(choice, name, beside(name, choice.name), folder.claim))


class StoredSpecimens(SpecimenReader):
    """A table or bags, with no pack: their `space` is what they record, or else the `stated` one, if any."""

    def __init__(self, path: Path, stated: FeatureSpace | None, markers: Sequence[str], *, out: Path) -> None:
        super().__init__(path, out)
        self.space: FeatureSpace | None = None
        self._stated = stated
        self._markers = set(map(column_key, markers))

    def _features_among(self, values: pd.DataFrame) -> pd.DataFrame:
        numbered = values.columns.str.fullmatch(r"(?i)feature\W?_?\d+").sum()
        if numbered:
            values = feature_columns(values, numbered)
        else:  # a marker that was left among the features would predict itself
            labels = [name for name in values if column_key(name) in self._markers or is_bookkeeping(name)]
            values = values.drop(columns=[*labels, *outcome_columns(values)])
        if values.empty:
            raise InputError(f"every column of {self.path} is a marker or an outcome; name the markers with --target")
        self.space = space_of_result(self.path) or self._stated
        if self.space and values.shape[1] != self.space.feature_dim:
            raise InputError(
                f"{self.path} has {values.shape[1]} features, not its space's {self.space.feature_dim}; check it"
            )
        return values

    def _part(self, name: str, file: Path) -> Part:
        bag = read_bag(file, self._stated)
        self.space = self.space or bag.space
        self.space.require_same(bag.space, ours="the first bag", theirs=file.name)
        return Part(name, bag, "")


def space_of_result(table: Path) -> FeatureSpace | None:
    """The space of a table that vbiopsy wrote, where the settings beside it name a pack that is still there."""
    with suppress(InputError):
        if writer_of(table) and (pack := recorded_pack(table.parent)):
            return read_manifest(pack).space
    return None
