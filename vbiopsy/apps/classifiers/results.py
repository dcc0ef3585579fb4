"""What `train ensemble`, `train augmented` and `classify` have in common: their cases, and the files of verdicts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.model import Ensemble
from vbiopsy.apps.classifiers.ensemble.verdicts import Verdicts
from vbiopsy.apps.classifiers.report import ensemble as words
from vbiopsy.classifiers.trained_on import TrainedOn, patient_digest
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import find_column
from vbiopsy.inputs.labelled_tiles import GroupedTiles, LabelledTiles
from vbiopsy.inputs.labels import has_column
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.page import Section, Text
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.status import status_table

VERDICT_FILES = ("scores.csv", "calls.csv", "tile_scores.csv", "performance.csv")


def slides_of(tiles: GroupedTiles) -> np.ndarray | None:
    """Each tile's slide or core, where the table or the cutting tells."""
    if any(place.square for place in tiles.places):
        return np.array([place.source for place in tiles.places])
    for column in (
        tiles.table[find_column(tiles.table, name)] for name in ("core", "slide") if has_column(tiles.table, name)
    ):
        if column.notna().all():
            # Cores are often numbered from 1 within each patient.
            unique = (pd.Series(tiles.groups).groupby(column).nunique() == 1).all()
            return (column if unique else tiles.groups + "/" + column).to_numpy(str)
    return None


def training_cases(tiles: LabelledTiles) -> Cases:
    numeric = [target.name for target in tiles.labels.targets if not target.classes]
    if numeric:
        raise InputError(f"{numeric[0]} holds numbers, not classes; cut it into classes, or use `train classifier`")
    tiles.folds(2)  # refuses tiles whose patients are not known
    return Cases.of(np.array(tiles.names), tiles.groups, slides_of(tiles), tiles.labels.values)


def training_record(read: GroupedTiles, folds: np.ndarray) -> TrainedOn:
    fold_of = dict(zip(read.groups, folds.tolist(), strict=True))
    return {patient_digest(name): fold_of[group] for group, names in read.group_names.items() for name in names}


def write_verdicts(folder: ResultsFolder, verdicts: Verdicts, read: GroupedTiles) -> None:
    tiles, pooled = verdicts
    folder.write_table("scores.csv", pooled.scores.reset_index(allow_duplicates=True))
    folder.write_table("calls.csv", pooled.called_classes.reset_index(allow_duplicates=True))
    about = read.locations.set_index("tile").loc[tiles.names].reset_index().assign(patient=tiles.patients)
    if tiles.folds.any():
        about["fold"] = tiles.folds
        folder.write_table("folds.csv", pd.DataFrame({pooled.level: pooled.names, "fold": pooled.folds}))
    columns = (table.reset_index(drop=True) for table in (about, tiles.scores, tiles.called_classes))
    folder.write_table("tile_scores.csv", pd.concat(columns, axis=1))


def assess(folder: ResultsFolder, verdicts: Verdicts, title: str, about: str) -> tuple[pd.DataFrame, list[Section]]:
    """performance.csv and its section of the report; nothing, where no label is known."""
    tiles, pooled = verdicts
    measured = verdicts.measure()
    if not measured:
        return pd.DataFrame(), []
    labelled = pd.Series(~np.isnan(tiles.truth).all(axis=1)).groupby(tiles.patients).any()
    unjudged = np.isnan(pooled.truth).all(axis=1) & labelled[pooled.patients].to_numpy()
    if unjudged.any() and not unjudged.all():
        about += f" With mixed labels or none, and so not judged by {pooled.level}: {some_of(pooled.names[unjudged])}."
    performance = words.performance_table(measured)
    folder.write_table("performance.csv", performance)
    return performance, [words.performance_section(title, about, measured, performance, verdicts.levels)]


def closing_sections(read: GroupedTiles, ensemble: Ensemble, unit: str, methods: Sequence[str]) -> list[Section]:
    scale = f" and {read.tile_um:g} µm" if read.tile_um else ""
    groups = f"{len(set(read.groups)):,} groups by {read.group_by or 'file'}"
    counts = f"{len(read):,} tiles of {read.tile_px} px{scale}, in {groups}."
    texts = Text(" ".join([*methods, words.describe_rule(ensemble)])), Text(" ".join([counts, *read.notes]))
    thresholds = words.threshold_blocks(ensemble.spec.rule, unit)
    return [*left_out_section(status_table(read.statuses)), Section("Methods", [*texts, *thresholds])]
