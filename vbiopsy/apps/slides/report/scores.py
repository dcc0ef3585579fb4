"""Scores of tiles and slides, and how well new scorers did."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from vbiopsy.report.meanings import r_with_interval
from vbiopsy.report.page import Block, Plot, Section, Table, Text
from vbiopsy.report.style import BLUE, GRAY, PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.scoring.crossval import ScorerValidation

_MOST_COLUMNS, _MOST_CURVES = 6, 6


def scores_section(scores: pd.DataFrame, *, pooled: bool) -> Section:
    reading = "Tiles are pooled by attention." if pooled else "Each vector is scored as a bag of one tile."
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
        "the score; each tile's own score tells that. The folder heatmaps holds every slide's maps and their values."
    )
    return Section("Heat maps", [Text(text), *plots])


def validation_section(validation: ScorerValidation, held_out: str, left_out: Mapping[str, str]) -> Section:
    blocks: list[Block] = [
        Text(
            f"{len(validation.folds)} patients in {len(np.unique(validation.folds))} folds by {held_out}. Each was "
            "scored by a model that was trained, scaled and stopped without their fold, and is compared only with that "
            "fold's patients. Numbers are judged by Pearson's r, and classes also by AUROC. A score passes if its r "
            "is significant after correcting for the number of scores. The final scorers were trained on everyone."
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
    shown["r (95% CI)"] = r_with_interval(ranked, "r", "ci_low", "ci_high")
    if "r_by_site" in ranked:
        shown["r with sites held out"] = r_with_interval(ranked, "r_by_site", "site_ci_low", "site_ci_high")
    return shown.join(ranked[["q", "passed"]]).rename(columns=lambda name: name.replace("_", " "))


@styled()
def _validation_plot(validation: ScorerValidation) -> Plot:
    ranked = validation.performance.sort_values("whole_bag", ascending=False)
    numbers, classes = (ranked[ranked["metric"] == metric] for metric in ("r", "AUROC"))
    panels = bool(len(numbers)) + bool(len(classes))
    figure, (axes,) = new_figure(PAGE_WIDTH_IN * (0.3 + 0.3 * panels), 3.2, ncols=panels, squeeze=False)
    captions = []
    if len(numbers):
        axes[0].hist(numbers["whole_bag"].dropna(), np.linspace(-1, 1, 41), color=BLUE, edgecolor="white", lw=0.4)
        axes[0].axvline(0, color=GRAY, lw=0.8, ls="--")
        axes[0].yaxis.get_major_locator().set_params(integer=True)
        axes[0].set(
            xlabel="out-of-fold r", ylabel="targets", title=f"Numbers: mean r {numbers['whole_bag'].mean():.2f}"
        )
        captions.append(f"Correlation with the label, for {len(numbers)} numeric targets.")
    if len(classes):
        _draw_curves(axes[-1], validation, classes.head(_MOST_CURVES))
        captions.append(
            "ROC curves of ranks within folds"
            + (f", for the best {_MOST_CURVES}." if len(classes) > _MOST_CURVES else ".")
        )
    return Plot.of(figure, " ".join(captions))


def _draw_curves(panel: Axes, validation: ScorerValidation, classes: pd.DataFrame) -> None:
    lines, labels = [], []
    for name, auroc in zip(classes["score"], classes["whole_bag"], strict=True):
        known = validation.truth[name].notna()
        ranks = validation.scores[name][known].groupby(validation.folds[known.to_numpy()]).rank(pct=True)
        false_rate, true_rate, _ = roc_curve(validation.truth[name][known], ranks)
        lines += panel.plot(false_rate, true_rate, lw=1.4)
        labels.append(f"{name if len(name) <= 28 else name[:27] + '…'} ({auroc:.2f})")
    panel.plot([0, 1], [0, 1], color=GRAY, lw=0.8, ls="--")
    panel.set(xlabel="1 − specificity", ylabel="sensitivity", title="Classes")
    panel.legend(lines, labels, loc="lower right")
