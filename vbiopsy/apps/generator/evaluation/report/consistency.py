"""Whether a classifier reads redrawn tiles as it reads real ones."""

import math
from collections.abc import Sequence

import pandas as pd

from vbiopsy.classifiers.performance import Consistency, counts
from vbiopsy.report.accuracy import MIXED_PATIENTS, estimate_columns
from vbiopsy.report.page import Plot, Section, Table, Text
from vbiopsy.report.style import BLUE, GRAY, PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import short_name
from vbiopsy.stats.bootstrap import Estimate

MOST_PANELS, PANELS_ACROSS = 8, 4
_MEASURES = {"auroc": "AUROC", "ap": "AP", "r": "r with the label"}


def consistency_table(rows: Sequence[Consistency]) -> pd.DataFrame:
    records = []
    for row in rows:
        record = {"cohort": row.cohort, "score": row.real.score, "patients": len(row.points)}
        record |= estimate_columns("r", row.r) | {"p": row.p, "level": row.real.level} | counts(row.real)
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
    table = pd.DataFrame(
        {"cohort": row.cohort, "score": row.real.score, "patients": len(row.points), "r": _cell(row.r), "p": row.p}
        | {
            f"{title}, {side}": _cell(estimate)
            for measure, title in _MEASURES.items()
            for side in ("real", "redrawn")
            if not math.isnan((estimate := getattr(getattr(row, side), measure)).value)
        }
        for row in rows
    )
    pooled = [row for row in rows if row.cohort == rows[-1].cohort]
    caption = "With 95% intervals that count patients; p is one-sided. A dash means too few patients or labels."
    return Section("Classifier agreement", [Text(text), _scatters(pooled[:MOST_PANELS]), Table(table, caption, 30)])


def _cell(estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return "–"
    return f"{estimate.value:.2f} ({estimate.low:.2f}\u00a0to\u00a0{estimate.high:.2f})".replace("-", "−")


@styled()
def _scatters(rows: Sequence[Consistency]) -> Plot:
    across, down = min(len(rows), PANELS_ACROSS), math.ceil(len(rows) / PANELS_ACROSS)
    side_in = min(3.2, PAGE_WIDTH_IN / across)
    figure, panels = new_figure(side_in * across, side_in * down, nrows=down, ncols=across, squeeze=False)
    for panel, row in zip(panels.flat, rows, strict=False):
        ends = row.points.min(axis=None), row.points.max(axis=None)
        panel.plot(ends, ends, color=GRAY, lw=0.8, ls="--")
        panel.scatter(row.points["real"], row.points["redrawn"], s=14, color=BLUE, alpha=0.7, lw=0)
        panel.set(xlabel="real", ylabel="redrawn", title=short_name(row.real.score, 22), aspect="equal")
    for panel in panels.flat[len(rows) :]:
        panel.set_axis_off()
    return Plot.of(figure, "Each patient's mean score. On the dashed line, redrawing changed nothing.")
