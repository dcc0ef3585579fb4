"""What a classifier or an ensemble says of tiles, patients or slides, with all that is needed to judge it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.targets import Target

NO_CALL = -1


@dataclass(frozen=True)
class Predictions:
    """One row for each tile, patient or slide, as `level` says."""

    level: str
    targets: tuple[Target, ...]
    names: np.ndarray
    patients: np.ndarray
    folds: np.ndarray
    """Which model scored each row, from 1; or 0 if they are not out of fold."""
    values: np.ndarray
    """[rows, scores]"""
    member_values: np.ndarray
    """[rows, members, scores]: each member's own mean probability."""
    calls: np.ndarray
    """[rows, targets]: the position of the class, or NO_CALL."""
    truth: np.ndarray
    """[rows, targets], as in `Labels`."""

    @classmethod
    def of_tiles(cls, scores: pd.DataFrame, labels: Labels, patients: np.ndarray, folds: np.ndarray) -> "Predictions":
        """A classifier's scores are those of an ensemble of one that makes no calls."""
        values = scores.to_numpy()
        calls = np.full(labels.values.shape, NO_CALL)
        names = np.arange(len(values))
        return cls("tile", labels.targets, names, patients, folds, values, values[:, None], calls, labels.values)

    @classmethod
    def join(cls, parts: Sequence["Predictions"], order: np.ndarray) -> "Predictions":
        """The rows of all the parts, in the order in which `order` first has their names."""
        columns = (np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)[2:])
        joined = cls(parts[0].level, parts[0].targets, *columns)
        return joined.rows(np.argsort(pd.Index(pd.unique(order)).get_indexer(joined.names), kind="stable"))

    def rows(self, chosen: np.ndarray) -> "Predictions":
        return Predictions(self.level, self.targets, *(getattr(self, field.name)[chosen] for field in fields(self)[2:]))

    @property
    def scores(self) -> pd.DataFrame:
        columns = [name for target in self.targets for name in target.meanings]
        return pd.DataFrame(self.values, pd.Index(self.names, name=self.level), columns)

    @property
    def by_patient(self) -> pd.DataFrame:
        return self.scores.groupby(self.patients).mean().rename_axis("patient")

    @property
    def called_classes(self) -> pd.DataFrame:
        columns = {
            f"{target.name} call": pd.Categorical.from_codes(calls, target.classes)
            for target, calls in zip(self.targets, self.calls.T, strict=True)
            if (calls != NO_CALL).any()
        }
        return pd.DataFrame(columns, pd.Index(self.names, name=self.level))
