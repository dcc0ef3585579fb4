"""Rows of numbers that are the same, or nearly so, more than chance explains."""

from collections import defaultdict

import numpy as np
import pandas as pd

from vbiopsy.stats.closest import closest_others

_COLUMNS_WEIGHED = 64
_MOST_CHANCE_MATCHES = 0.01
_NARROW_COLUMNS = 2
_MOST_NARROW_COPIES = 10
_NEIGHBOR_COMPARED = 4
_CLOSE_RATIO = 0.5
_CHANCE_CLOSE_PAIRS = 0.001


def copied_rows(table: pd.DataFrame) -> list[list[str]]:
    """Groups of names with the same values. Equal grades, counts or rounded scores are no copies."""
    values = table.to_numpy(float)
    with np.errstate(over="ignore"):
        single = np.nan_to_num(values.astype(np.float32), nan=np.inf) + np.float32(0)
    rows_of = defaultdict(list)
    for row, vector in enumerate(single):
        rows_of[vector.tobytes()].append(row)
    groups = [rows for rows in rows_of.values() if len(rows) > 1]
    if values.shape[1] <= _NARROW_COLUMNS:  # many rows at one value of a lone score are its floor
        groups = [rows for rows in groups if len(rows) <= _MOST_NARROW_COPIES]
    if not groups or not values.shape[1]:
        return []

    distinct = pd.DataFrame(values[[rows[0] for rows in rows_of.values()]]).replace([np.inf, -np.inf], np.nan)
    columns = distinct.nunique().nlargest(_COLUMNS_WEIGHED).index
    spread = (distinct[columns].quantile(0.75) - distinct[columns].quantile(0.25)).to_numpy()
    reference, pairs = distinct[columns].to_numpy(), len(values) ** 2 / 2
    return [
        list(table.index[rows])
        for rows in groups
        if pairs * _chance_of(values[rows[0], columns], reference, spread) < _MOST_CHANCE_MATCHES
    ]


def _chance_of(row: np.ndarray, distinct: np.ndarray, spread: np.ndarray) -> float:
    """That someone else has this row. A value is as likely as it is common, or as its last digit is coarse."""
    known = np.isfinite(row)
    row, distinct, spread = row[known], distinct[:, known], spread[known]
    step = np.abs(row) * np.finfo(np.float32).eps
    for decimals in range(8, -1, -1):
        step = np.where(np.round(row, decimals) == row, 10.0**-decimals, step)
    common = ((distinct == row).sum(axis=0) - 1) / max(len(distinct) - 1, 1)
    return float(np.prod(np.maximum(common, step / (spread + step))))


def close_pairs(table: pd.DataFrame) -> list[tuple[str, str]]:
    """Pairs that are far closer to each other than either is to the rest, as two scans of one person are."""
    has_third_value = ((table > table.min()) & (table < table.max())).any()
    varying = table.loc[:, has_third_value].dropna(how="all")
    if varying.empty or len(varying) <= 2 * _NEIGHBOR_COMPARED:
        return []
    ranks = varying.rank(pct=True).fillna(0.5).to_numpy(np.float32)
    distances, neighbors = closest_others(ranks, _NEIGHBOR_COMPARED)
    # In d columns, a neighbor lies within a share r of the usual distance with a chance of r**d.
    ratio = min(_CLOSE_RATIO, (_CHANCE_CLOSE_PAIRS / len(ranks)) ** (1 / ranks.shape[1]))
    nearest, usual = neighbors[:, 0], distances[:, -1]
    close = distances[:, 0] < ratio * np.minimum(usual, usual[nearest])
    close &= (ranks != ranks[nearest]).any(axis=1)  # equal rows are for `copied_rows` to judge
    pairs = {(min(row, nearest[row]), max(row, nearest[row])) for row in np.flatnonzero(close)}
    return [(varying.index[first], varying.index[second]) for first, second in sorted(pairs)]
