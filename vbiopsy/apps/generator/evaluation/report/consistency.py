"""Whether a classifier reads redrawn tiles as it reads real ones."""

import math
from collections.abc import Sequence

import pandas as pd

from vbiopsy.apps.generator.evaluation.judges import Consistency
from vbiopsy.report.accuracy import MIXED_PATIENTS, estimate_columns
from vbiopsy.report.page import Plot, Section, Table, Text
from vbiopsy.report.plots import pairs_plot
from vbiopsy.report.words import interval_cell

MOST_PANELS = 8
_MEASURES = {"auroc": "AUROC", "ap": "AP", "r": "r with the label"}


def consistency_table(rows: Sequence[Consistency]) -> pd.DataFrame:
    records = []
    for row in rows:
        record = {"cohort": row.cohort, "score": row.real.score, "patients": len(row.points)}
        record |= estimate_columns("r", row.r) | {"p": row.p, "level": row.real.level} | row.real.counts
        for measure in _MEASURES:
            for side, performance in ("real", row.real), ("redrawn", row.redrawn):
                name = "label_r" if measure == "r" else measure
                record |= estimate_columns(f"{name}_{side}", getattr(performance, measure))
        records.append(record)
    return pd.DataFrame(records).astype({"positives": "Int64"})


def consistency_section(rows: Sequence[Consistency], backbone: str, folds: int) -> Section:
    """`folds` is 0 for a saved classifier."""
    made = f"trained on these real tiles in {folds} folds by patient" if folds else "trained elsewhere"
    text = (
        f"A tile classifier on {backbone}, {made}, scored each real tile and its redrawing, and the scores were "
        "averaged for each patient. r is their correlation" + (", within folds." if folds else ".")
    )
    if any(row.real.level == "tile" for row in rows):
        text += f" {MIXED_PATIENTS} That is so for AUROC and average precision (AP) here."
    pairs = {row.real.score: row.points for row in rows if row.cohort == rows[-1].cohort}
    figure = pairs_plot(dict(list(pairs.items())[:MOST_PANELS]), "real", "redrawn")
    plot = Plot.of(figure, "Each patient's mean score. On the dashed line, redrawing changed nothing.")
    caption = "With 95% intervals that count patients; p is one-sided. A dash means too few patients or labels."
    return Section("Classifier agreement", [Text(text), plot, Table(pd.DataFrame(map(_cells, rows)), caption, 30)])


def _cells(row: Consistency) -> dict[str, object]:
    cells = {"cohort": row.cohort, "score": row.real.score, "patients": len(row.points)}
    cells |= {"r": interval_cell(row.r), "p": row.p}
    for measure, title in _MEASURES.items():
        for side in ("real", "redrawn"):
            estimate = getattr(getattr(row, side), measure)
            if not math.isnan(estimate.value):
                cells[f"{title}, {side}"] = interval_cell(estimate)
    return cells
