"""Scores of tiles and slides, and how well new scorers did."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from vbiopsy.report.accuracy import interval_column
from vbiopsy.report.colors import BLUE
from vbiopsy.report.page import Block, Plot, Section, Table, Text
from vbiopsy.report.plots import DASHED, Roc, draw_roc, panel_grid
from vbiopsy.report.style import styled
from vbiopsy.report.words import counted, format_number, worded

if TYPE_CHECKING:
    from vbiopsy.scoring.crossval import ScorerValidation

_MOST_COLUMNS = 6
_MOST_CURVES = 6


def scores_section(scores: pd.DataFrame, *, pooled: bool) -> Section:
    pooling = "Each score is read from the tiles' mean, weighted by attention where the scorer has any."
    reading = pooling if pooled else "Each vector is scored as a bag of one tile."
    shown = scores.iloc[:, :_MOST_COLUMNS]
    part = f" The first {shown.shape[1]} of {scores.shape[1]} scores." if shown.shape != scores.shape else ""
    spread = pd.DataFrame({"score": scores.columns})
    spread[["lowest", "median", "highest"]] = scores.quantile([0, 0.5, 1]).to_numpy().T
    blocks: list[Block] = [
        Text(reading),
        Table(shown.reset_index(allow_duplicates=True), f"From scores.csv.{part}"),
        Table(spread, "Each score's range in this input."),
    ]
    return Section("Scores", blocks)


def heatmaps_section(plots: Sequence[Plot]) -> Section:
    text = (
        "Attention is a tile's weight in its slide's score. It tells where the scorer looked, not which way that moved "
        "the score; each tile's own score tells that. The folder heatmaps holds every slide's maps and their values, "
        "also as tiles.geojson for QuPath."
    )
    return Section("Heat maps", [Text(text), *plots])


def validation_section(validation: "ScorerValidation", held_out: str, left_out: Mapping[str, str]) -> Section:
    blocks: list[Block] = [
        Text(
            f"{len(validation.folds)} patients in {len(np.unique(validation.folds))} folds by {held_out}. Each was "
            "scored by a model that was trained, scaled and stopped without their fold, and is compared only with that "
            "fold's patients. Numbers are judged by Pearson's r, and classes also by AUROC. A score passes if its r "
            "is above 0 by a one-sided test, after correcting for the number of scores. The intervals are two-sided, "
            "so that of a score that narrowly passes can include 0. The final scorers were trained on everyone."
        ),
        _validation_plot(validation),
        Table(
            _performance_table(validation.performance),
            "Out of fold, from the whole bag and from the patient's mean vector, which a virtual biopsy scores.",
        ),
    ]
    if left_out:
        blocks.append(Table(pd.DataFrame(left_out.items(), columns=["target", "reason"]), "Targets left out."))
    return Section("Cross-validation", blocks)


def _performance_table(performance: pd.DataFrame) -> pd.DataFrame:
    ranked = performance.sort_values("r", ascending=False)
    shown = ranked[["score", "meaning", "n", "metric", "whole_bag", "mean_vector"]].copy()
    shown["r (95% CI)"] = interval_column(ranked, "r", "ci")
    if "r_by_site" in ranked:
        shown["r with sites held out"] = interval_column(ranked, "r_by_site", "site_ci")
    return worded(shown.join(ranked[["q", "passed"]]))


@styled()
def _validation_plot(validation: "ScorerValidation") -> Plot:
    ranked = validation.performance.sort_values("whole_bag", ascending=False)
    numbers, classes = (ranked[ranked["metric"] == metric] for metric in ("r", "AUROC"))
    figure, axes = panel_grid(ranked["metric"].nunique(), 4.2, 3.2)
    captions = []
    if len(numbers):
        axes[0].hist(numbers["whole_bag"].dropna(), np.linspace(-1, 1, 41), color=BLUE, edgecolor="white", lw=0.4)
        axes[0].axvline(0, **DASHED)
        axes[0].yaxis.get_major_locator().set_params(integer=True)
        mean = format_number(numbers["whole_bag"].mean())
        axes[0].set(xlabel="out-of-fold r", ylabel="targets", title=f"Numbers: mean r {mean}")
        captions.append(f"Correlation with the label, for {counted(len(numbers), 'numeric target')}.")
    if len(classes):
        best = classes.head(_MOST_CURVES)
        draw_roc(axes[-1], [_curve(validation, row.score, row.whole_bag) for row in best.itertuples()], "Classes")
        part = f", for the best {_MOST_CURVES}" if len(classes) > _MOST_CURVES else ""
        captions.append(f"ROC curves of ranks within folds{part}.")
    return Plot.of(figure, " ".join(captions))


def _curve(validation: "ScorerValidation", name: str, auroc: float) -> Roc:
    known = validation.truth[name].notna()
    ranks = validation.scores[name][known].groupby(validation.folds[known.to_numpy()]).rank(pct=True)
    return Roc(f"{name} ({format_number(auroc)})", validation.truth[name][known], ranks)
