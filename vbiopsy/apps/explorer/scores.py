"""Scores as the page shows them: with their interval, and on a scale that is the same for every patient."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.explorer.confined import inside
from vbiopsy.core.errors import naming
from vbiopsy.core.tables import find_column, numbers, read_features, read_table
from vbiopsy.packs.pack import Pack


@dataclass(frozen=True)
class Score:
    """A number that is not known is NaN."""

    name: str
    meaning: str
    scale: tuple[float, float]
    value: float
    low: float = np.nan
    high: float = np.nan
    own: float = np.nan
    """The score of the patient's own histology."""
    failed: bool = False
    """Whether it failed cross-validation."""


class Scores:
    """A study's, if the folder holds one, and the scales for a tile's."""

    def __init__(self, folder: Path, pack: Pack | None) -> None:
        self._meanings = {name: str(score) for name, score in pack.scores.items()} if pack else {}
        self._table = _read_intervals(inside(folder, "intervals.csv"))
        self._rows = self._table.groupby("patient").indices
        self.failed = frozenset(self._table["score"][self._table["failed"].astype(bool)])
        own = inside(folder, "real_scores.csv")
        self._own = read_features(own).values if own.exists() else pd.DataFrame()

        ends = self._table.set_index("score")[["value", "low", "high"]].stack()
        ends = pd.concat([ends.droplevel(1), self._own.stack().droplevel(0)]).astype(float)
        spans = ends[np.isfinite(ends)].groupby(level=0).agg(["min", "max"])
        self._scales = {name: (least, most) for name, least, most in spans.itertuples() if least < most}
        self._scales |= {name: (0.0, 1.0) for name, score in (pack.scores if pack else {}).items() if score.probability}

    def of_patient(self, patient: str) -> list[Score]:
        """Those that passed cross-validation come first."""
        rows = self._table.iloc[self._rows.get(patient, [])].sort_values("failed", kind="stable")
        own = self._own.loc[patient].to_dict() if patient in self._own.index else {}
        return [
            Score(name, *self._about(name), value, low, high, own.get(name, np.nan), failed)
            for _, name, value, low, high, failed in rows.itertuples(index=False)
        ]

    def of_tile(self, values: dict[str, float]) -> list[Score]:
        return [Score(name, *self._about(name), value) for name, value in values.items()]

    def _about(self, name: str) -> tuple[str, tuple[float, float]]:
        return self._meanings.get(name, ""), self._scales.get(name, (np.nan, np.nan))


def _read_intervals(path: Path) -> pd.DataFrame:
    names = ["patient", "score", "value", "low", "high"]
    if not path.exists() or path.read_bytes().strip().count(b"\n") == 0:  # a pack without scorers leaves only a header
        return pd.DataFrame(columns=[*names, "failed"])
    table = read_table(path, names)
    with naming(path):
        patient, score, *values, passed = (table[find_column(table, name)] for name in [*names, "passed_crossval"])
        # Too few patients for the coverage give an interval without bounds.
        bounded = [numbers(column.mask(column.isin(["inf", "-inf"]))) for column in values]
        columns = [patient, score, *bounded, passed.str.lower() != "true"]
    return pd.concat(columns, axis=1, keys=[*names, "failed"])
