"""Tiles with their labels and patients. A slide's or a patient's label goes to all of its tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import find_column
from vbiopsy.histology.inputs import HistologyFiles
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.inputs.file_table import USUAL_TARGET, FileTable, describe_files
from vbiopsy.inputs.labels import has_column, labels_in
from vbiopsy.inputs.persons import names_of_groups
from vbiopsy.inputs.tile_collection import TileCollection, find_images, read_tiles
from vbiopsy.learn.tile_sets import row_positions
from vbiopsy.scoring.labels import Labels


@dataclass(frozen=True)
class GroupedTiles(TileCollection):
    groups: np.ndarray
    """Each tile's patient, case or slide."""
    group_by: str | None
    """The column that gave the groups, `file`, or None if nothing says which tiles share a patient."""
    table: pd.DataFrame
    """Each tile's row of the user's table, as text."""

    @property
    def copies(self) -> np.ndarray:
        """Whether each tile is an earlier one again, under another patient's name."""
        first = pd.Series(self.groups).groupby([place.digest for place in self.places]).transform("first")
        return first.to_numpy() != self.groups

    @property
    def group_names(self) -> dict[str, list[str]]:
        """Each group under all of its names, such as a person's and those of their two visits."""
        return names_of_groups(self.groups, (place.source for place in self.places), self.table)

    def known_as(self, is_known: Callable[[str], bool]) -> np.ndarray:
        """For each tile, the name by which an earlier record knows its group, or an empty one."""
        known = {group: next(filter(is_known, names), "") for group, names in self.group_names.items()}
        return np.array([known[group] for group in self.groups], str)

    def rows(self, chosen: ArrayLike) -> Self:
        positions = row_positions(chosen, len(self))
        table = self.table.iloc[positions].reset_index(drop=True)
        return replace(super().rows(chosen), groups=self.groups[positions], table=table)


@dataclass(frozen=True)
class LabelledTiles(GroupedTiles):
    labels: Labels
    """`.targets`, and `.values` [tiles, targets]: the position of the class, or the number; NaN where missing."""

    @property
    def classes(self) -> tuple[str, ...]:
        """Those of the first target. Of two, the second is the positive one."""
        return self.labels.targets[0].classes

    @property
    def codes(self) -> np.ndarray:
        """Each tile's position in `classes`, or -1."""
        return np.nan_to_num(self.labels.values[:, 0], nan=-1).astype(int)

    def rows(self, chosen: ArrayLike) -> Self:
        return replace(super().rows(chosen), labels=self.labels.rows(row_positions(chosen, len(self))))

    def folds(self, count: int, seed: int = 0) -> np.ndarray:
        """Each tile's fold, counted from 0: split by group, and stratified."""
        if self.group_by is None:
            raise InputError(
                "nothing says which tiles come from one patient, so folds would leak; name that column with --group, "
                "sort the tiles into class/patient/ folders or, if every file is another patient, give --group file"
            )
        return assign_folds(self.labels, self.groups, count, seed)


def read_labelled_tiles(
    tiles: str | Path,
    labels: str | Path | None = None,
    target: str | Sequence[str] | None = None,
    group: str | None = None,
    *,
    positive: str | None = None,
    cutting: Cutting | None = None,
    settings: HistologySettings | None = None,
    seed: int = 0,
    skip: str | Path | None = None,
    columns: Sequence[str] = (),
) -> LabelledTiles:
    """A folder of tiles, fields or slides, labelled by a table or by subfolders. Unlabelled files are not read.

    `skip` is a results folder that may lie inside `tiles`; `columns` are others that will be read from `.table`.
    """
    found, asked = find_images(tiles, skip), [target] if isinstance(target, str) else list(target or ())
    files = describe_files(found, labels, group, [*asked, *columns])
    names = asked or [USUAL_TARGET]
    if not asked and not (has_column(files.rows, USUAL_TARGET) and _labelled(files, names).any()):
        raise InputError(
            f"there are no labels for {tiles}; sort the files into a folder for each class, "
            "or give a table with --labels and its column with --target"
        )
    if len(blank := files.rows.index[~_labelled(files, names)]):
        note = f"{len(blank):,} files have no label and are left out: {some_of(blank, 3)}."
        files = replace(files, rows=files.rows.drop(blank), notes=(*files.notes, note))
    labels_in(files.rows, names, positive)  # A fault in the table is refused before any slide is read.
    grouped = read_grouped_tiles(found, files, cutting, settings, seed, tumor_only=True)
    return LabelledTiles(**vars(grouped), labels=labels_in(grouped.table, names, positive))


def read_grouped_tiles(
    found: HistologyFiles,
    files: FileTable,
    cutting: Cutting | None,
    settings: HistologySettings | None,
    seed: int,
    *,
    tumor_only: bool = False,
    keep_copies: bool = False,
) -> GroupedTiles:
    """The tiles of the files that `files` describes. Copies of another patient's are left out, unless kept."""
    read = read_tiles(found, cutting, settings, seed, only=set(files.rows.index), tumor_only=tumor_only)
    sources = [place.source for place in read.places]
    grouped = GroupedTiles(
        **vars(replace(read, notes=(*files.notes, *read.notes))),
        groups=files.groups[sources].to_numpy(str),
        group_by=files.group_by,
        table=files.rows.loc[sources].reset_index(drop=True),
    )
    return grouped if keep_copies else _without_copies(grouped)


def _labelled(files: FileTable, names: Sequence[str]) -> pd.Series:
    return files.rows[[find_column(files.rows, name) for name in names]].notna().any(axis=1)


def _without_copies(read: GroupedTiles) -> GroupedTiles:
    """One image under two patients' names would be on both sides of a split."""
    repeated = read.copies
    if not repeated.any():
        return read
    note = f"{repeated.sum():,} tiles are copies of another patient's, and are left out: "
    return replace(read.rows(~repeated), notes=(*read.notes, f"{note}{some_of(read.rows(repeated).names, 3)}."))
