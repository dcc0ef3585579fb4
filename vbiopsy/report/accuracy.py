"""Estimates with intervals, as the columns of a table."""

from typing import TYPE_CHECKING

import pandas as pd

from vbiopsy.report.words import interval_cell
from vbiopsy.stats.bootstrap import Estimate

if TYPE_CHECKING:
    from vbiopsy.stats.classification import Accuracy

MIXED_PATIENTS = "Where many patients have tiles of several classes, the class is judged by tile instead."

MEASURES = {"auroc": "AUROC", "sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}


def estimate_columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def estimate_in(row: pd.Series, name: str) -> Estimate:
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])


def estimates_in(table: pd.DataFrame, name: str, limits: str = "") -> list[Estimate]:
    """The interval is in the columns `limits`_low and `limits`_high, or else `name`_low and `name`_high."""
    columns = [name, f"{limits or name}_low", f"{limits or name}_high"]
    return [Estimate(*row) for row in table[columns].to_numpy(float)]


def interval_column(table: pd.DataFrame, name: str, limits: str = "", form: str = ".2f") -> list[str]:
    return [interval_cell(estimate, form) for estimate in estimates_in(table, name, limits)]


def accuracy_columns(auroc: Estimate, calls: "Accuracy") -> dict[str, float]:
    """One row of a results table: the counts, and each of MEASURES with its interval."""
    positives = calls.true_positives + calls.false_negatives
    row: dict[str, float] = {"n": positives + calls.true_negatives + calls.false_positives, "positives": positives}
    estimates = auroc, calls.sensitivity, calls.specificity, calls.ppv, calls.npv
    for name, estimate in zip(MEASURES, estimates, strict=True):
        row |= estimate_columns(name, estimate)
    return row


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Rows of `accuracy_columns`, with each measure and its interval in one cell."""
    shown = table.drop(columns=[f"{name}{end}" for name in MEASURES for end in ("", "_low", "_high")])
    return shown.assign(**{title: interval_column(table, name) for name, title in MEASURES.items()})
