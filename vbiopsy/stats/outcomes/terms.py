"""From an outcome's covariates to the terms of a clinical model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from vbiopsy.stats.outcomes.clinical import Outcome
from vbiopsy.stats.outcomes.sample import Sample


def sample_of(outcome: Outcome, patients: pd.Index, folds: pd.Series | None) -> Sample:
    together = np.zeros(len(patients), int)
    strata = outcome.strata.loc[patients]
    return Sample(
        outcome.kind,
        outcome.time[patients].to_numpy(float),
        outcome.event[patients].to_numpy(bool),
        _terms(outcome.covariates.loc[patients], outcome.steps),
        group=together if strata.empty else strata.groupby(list(strata.columns), observed=True).ngroup().to_numpy(),
        fold=together if folds is None else pd.factorize(folds.reindex(patients), use_na_sentinel=False)[0],
    )


def per_step(name: str, step: float) -> str:
    return f"{name}, per {'unit' if step == 1 else f'{step:g}'}"


def _terms(covariates: pd.DataFrame, steps: Mapping[str, float]) -> pd.DataFrame:
    """Numbers by their step, and each category against the first of an ordered column, or else the most common one.

    A gap becomes the median, or the average of the categories.
    """
    columns: dict[str, pd.Series | float] = {}
    for name, column in covariates.items():
        if column.nunique() < 2:
            columns[str(name)] = 0.0  # kept, so that the clinical model names it as constant
        elif pd.api.types.is_float_dtype(column):
            step = steps.get(str(name), 1)
            columns[per_step(str(name), step)] = column.fillna(column.median()) / step
        else:
            levels = list(column.dropna().sort_values().unique())
            reference = levels[0] if isinstance(column.dtype, pd.CategoricalDtype) else column.mode()[0]
            for level in levels:
                if level != reference:
                    is_level = (column == level).astype(float).where(column.notna())
                    columns[f"{name}: {level} against {reference}"] = is_level.fillna(is_level.mean())
    return pd.DataFrame(columns, index=covariates.index)
