"""A study's figures."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from vbiopsy.apps.study.report.labels import PREDICTORS
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.scaling import fill_missing
from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.plots import draw_intervals, interval_plot
from vbiopsy.report.style import BLUE, GRAY, LIGHT, ORANGE, PAGE_WIDTH_IN, SKY, new_figure, styled
from vbiopsy.report.words import marked, short_names

MOST_IN_FOREST = 20
MOST_CLUSTERED = 1000
_MOST_NAMED = 25
_COLORS = {"encoder": BLUE, "encoder_without_generator": SKY, "tile": ORANGE}
_DISTANCES = {
    "within_patient": "Two tiles of one tumor",
    "encoder": "Predicted and real",
    "tile": "Virtual tile and real",
    "constant": "Constant and real",
    "between_patients": "Two patients",
}


@styled()
def error_figure(evaluation: Evaluation) -> Figure:
    figure, (ratios, distances) = new_figure(PAGE_WIDTH_IN, 3.0, ncols=2)
    shown = {name: ratio for name, ratio in evaluation.l1_ratio.items() if not name.endswith("tile")}
    colors = [_COLORS.get(name, GRAY) for name in shown]
    draw_intervals(ratios, [PREDICTORS[name] for name in shown], list(shown.values()), colors, reference=1)
    ratios.set(xlabel="Held-out L1 / the constant's", title="A  Error against baselines")
    ratios.locator_params(axis="x", nbins=5)

    known = {**evaluation.l1, **evaluation.distances}
    shown = {name: known[name] for name in _DISTANCES if name in known}
    colors = [_COLORS.get(name, GRAY) for name in shown]
    draw_intervals(distances, [_DISTANCES[name] for name in shown], list(shown.values()), colors, reference=0)
    distances.set(xlabel="Mean L1 between feature vectors", title="B  Distances")
    return figure


def agreement_figure(table: pd.DataFrame, failed: Collection[str]) -> Figure:
    best = table.dropna(subset="r").sort_values(["p", "target"]).head(MOST_IN_FOREST)
    names = [marked(name, failed) for name in best["target"]]
    label = "Correlation of virtual with real histology (r, 95% CI)"
    return interval_plot(
        names, estimates_in(best, "r", "ci"), reference=0, emphasized=best["significant"], xlabel=label
    )


@styled()
def scores_figure(evaluation: Evaluation, real: pd.DataFrame, failed: Collection[str]) -> Figure:
    """`real` holds at least two scores, each of which varies."""
    direct = evaluation.agreements.get("direct")
    figure, axes = new_figure(
        PAGE_WIDTH_IN / (2 if direct is None else 1), 3.9, ncols=1 if direct is None else 2, squeeze=False
    )
    _clustered(figure, axes[0, 0], real.iloc[:, :: -(-real.shape[1] // MOST_CLUSTERED)], failed)
    if direct is not None:
        virtual = evaluation.agreement
        panel = axes[0, 1]
        size = 30 if len(virtual) <= _MOST_NAMED else 9
        for significant, color, label in ((False, GRAY, "failed †"), (True, BLUE, "significant")):
            rows = virtual["significant"] == significant
            panel.scatter(direct["r"][rows], virtual["r"][rows], size, color, alpha=0.7, linewidths=0, label=label)
        both = np.concatenate([direct["r"], virtual["r"], [0]])
        limits = np.nanmin(both) - 0.05, np.nanmax(both) + 0.05
        panel.plot(limits, limits, color=LIGHT, linewidth=1, zorder=0)
        panel.set(xlim=limits, ylim=limits, aspect="equal", title="B  Against direct prediction")
        panel.set(xlabel="r, directly from radiomics", ylabel="r, through the encoder")
        panel.legend(loc="upper left", handletextpad=0, frameon=True, edgecolor=LIGHT)
    return figure


def _clustered(figure: Figure, axes: Axes, real: pd.DataFrame, failed: Collection[str]) -> None:
    correlation = np.corrcoef(fill_missing(real.to_numpy()), rowvar=False)
    order = hierarchy.leaves_list(hierarchy.linkage(squareform((1 - correlation).clip(0), checks=False), "average"))
    image = axes.imshow(correlation[np.ix_(order, order)], cmap="RdBu_r", vmin=-1, vmax=1)
    figure.colorbar(image, ax=axes, shrink=0.7, label="r", ticks=[-1, 0, 1]).outline.set_visible(False)
    axes.set(title="A  How the scores cluster", xticks=[], yticks=[], xlabel=f"{len(order)} scores of real histology")
    axes.spines[:].set_visible(False)
    if len(order) <= _MOST_NAMED:
        axes.set_yticks(range(len(order)), short_names((marked(name, failed) for name in real.columns[order]), 26))
