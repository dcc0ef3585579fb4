"""The tiles or feature vectors that an explanation starts from, or that its directions are fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.options import ReadsTiles
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.tables import is_table
from vbiopsy.histology.inputs import find_histology
from vbiopsy.histology.tiles import is_synthetic
from vbiopsy.inputs.labelled_tiles import LabelledTiles, read_labelled_tiles
from vbiopsy.inputs.patient_tables import PatientTables
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.inputs.targets import typed_targets
from vbiopsy.inputs.tile_collection import TileCollection, read_tiles
from vbiopsy.inputs.vectors import Owners
from vbiopsy.learn.tile_sets import TileSet, read_batch
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.config import Config
from vbiopsy.runs.status import Status
from vbiopsy.scoring.labels import Labels

_EMBEDDED_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Examples:
    names: tuple[str, ...]
    features: np.ndarray
    tiles: TileSet | None
    """The tiles themselves, unless the input held only vectors."""
    statuses: tuple[Status, ...]
    notes: tuple[str, ...]
    synthetic: frozenset[str] = frozenset()
    """The names of those that a generator drew, which are never shown as real."""

    @classmethod
    def embedded(cls, read: TileCollection, pack: Pack) -> "Examples":
        parts = track(np.array_split(np.arange(len(read)), -(-len(read) // _EMBEDDED_AT_ONCE)), "Embedding tiles")
        features = np.vstack([pack.embed(read_batch(read.tiles, rows)) for rows in parts])
        synthetic = frozenset(place.name for place in read.places if place.synthetic)
        return cls(tuple(read.names), features, read.tiles, read.statuses, read.notes, synthetic)

    def __len__(self) -> int:
        return len(self.names)

    def real(self, row: int) -> np.ndarray | None:
        return None if self.tiles is None or self.names[row] in self.synthetic else self.tiles[row]

    def some(self, count: int, seed: int) -> "Examples":
        """At most `count`, at random and in random order."""
        return self.rows(np.random.default_rng(seed).permutation(len(self))[:count].tolist())

    def rows(self, rows: list[int]) -> "Examples":
        tiles = None if self.tiles is None else self.tiles.rows(rows)
        return replace(self, names=tuple(self.names[row] for row in rows), features=self.features[rows], tiles=tiles)


@dataclass(frozen=True, eq=False)
class LabelledExamples:
    examples: Examples
    labels: Labels
    groups: np.ndarray | None
    """Each row's patient, where anything says so."""


@dataclass(frozen=True)
class Reader:
    """Reads tiles, slides, bags and feature tables for one command."""

    pack: Pack
    config: Config
    out: Path | str
    roi: Path | None = None
    mpp: float | None = None

    @classmethod
    def of(cls, options: ReadsTiles, pack: Pack) -> "Reader":
        return cls(pack, options.config, options.out, options.roi, options.mpp)

    def sample(self, path: Path | str, count: int) -> Examples:
        """At most `count` tiles or rows, spread over the files. Of images and slides, no others are read."""
        seed = self.config.seed
        if not self.has_pixels(path):
            return self._vectors(path, count).some(count, seed)
        found = find_histology(Path(path), Path(self.out))
        order = np.random.default_rng(seed).permutation(found.names).tolist()
        cutting = self._cutting(max_tiles=-(-count // len(order)))
        # Twice as many as are needed, so that a damaged file costs no example.
        read = read_tiles(found, cutting, self.config.histology, seed, only=set(order[: 2 * count]))
        return Examples.embedded(read.rows(np.random.default_rng(seed).permutation(len(read))[:count]), self.pack)

    def single(self, path: Path | str) -> Examples:
        """One tile or row; for anything larger, the mean of its vectors."""
        specimens = self._specimens(path)
        read = list(specimens)
        features = np.vstack([specimen.features for specimen in read])
        real = len(features) == 1 and specimens.kind == "tile" and not is_synthetic(specimens.found.files[0])
        tile = read[0].tile if real else None
        name = Path(path).stem if len(features) == 1 else f"{Path(path).stem} (mean of {len(features)})"
        mean = features.mean(axis=0, keepdims=True)
        tiles = TileSet(tile, 1) if tile else None
        return Examples((name,), mean, tiles, tuple(specimens.statuses), tuple(specimens.notes))

    def labelled(
        self, path: Path | str, labels: Path | str | None, targets: Sequence[str], group: str | None
    ) -> LabelledExamples:
        """Every labelled tile of images and slides; every labelled row of a table; the mean of every labelled bag."""
        if self.has_pixels(path):
            read = self.labelled_tiles(path, labels, targets, group)
            groups = read.groups if read.group_by else None
            return LabelledExamples(Examples.embedded(read, self.pack), read.labels, groups)
        if labels is None or not targets:
            raise InputError(f"{path} holds no labels; give a table with --labels and its column with --target")
        tables = PatientTables()
        table = tables.read(labels, [*targets, *([group] if group else [])])
        specimens = self._specimens(path)
        owners = Owners(tables)
        owned = [(patient, bag.mean(axis=0)) for _, patient, bag in owners.vectors_by_patient(specimens)]
        patients = np.array([patient for patient, _ in owned], str)
        if not table.index.isin(patients).any():
            raise InputError(
                f"no name is in both {path} ({some_of(patients, 3)}) and {labels} ({some_of(table.index, 3)}); "
                "write them the same way"
            )
        typed = pd.DataFrame(typed_targets(table, targets, (), list(patients))[0]).reindex(patients)
        groups = patients if group is None else tables.sites(group).reindex(patients).fillna("").to_numpy(str)
        means = np.array([mean for _, mean in owned])
        notes = *specimens.notes, *owners.notes
        vectors = Examples(tuple(owners.used), means, None, tuple(specimens.statuses), notes)
        return LabelledExamples(vectors, Labels.of(typed), np.where(groups == "", patients, groups))

    def labelled_tiles(
        self,
        path: Path | str,
        labels: Path | str | None,
        targets: Sequence[str],
        group: str | None,
        positive: str | None = None,
    ) -> LabelledTiles:
        return read_labelled_tiles(
            path,
            labels,
            targets,
            group,
            positive=positive,
            cutting=self._cutting(),
            settings=self.config.histology,
            seed=self.config.seed,
            skip=self.out,
        )

    def has_pixels(self, path: Path | str) -> bool:
        if is_table(Path(path)):
            return False
        return find_histology(Path(path), Path(self.out)).kind != "bag"

    def _cutting(self, **limit: int) -> Cutting:
        space = self.pack.space
        return Cutting(tile_px=space.tile_px, tile_um=space.tile_um, mpp=self.mpp, roi=self.roi, **limit)

    def _specimens(self, path: Path | str) -> Specimens:
        return Specimens(path, self.pack, self.config.histology, out=self.out, roi=self.roi, mpp=self.mpp)

    def _vectors(self, path: Path | str, count: int) -> Examples:
        """A table's rows. Of each bag, its part of `count` random tiles."""
        specimens = self._specimens(path)
        rng = np.random.default_rng(self.config.seed)
        names, parts = list[str](), []
        for specimen in specimens:
            rows = np.arange(len(specimen.features))
            if specimens.pooled:
                rows = rng.permutation(rows)[: -(-count // len(specimens.found.files))]
            names += [specimen.row_names[row] for row in rows]
            parts.append(specimen.features[rows])
        return Examples(tuple(names), np.vstack(parts), None, tuple(specimens.statuses), tuple(specimens.notes))
