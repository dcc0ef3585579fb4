"""A study's figures."""

import textwrap
from collections.abc import Mapping
from dataclasses import astuple

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from vbiopsy.apps.study.report.labels import PREDICTORS, listed
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.scaling import fill_missing
from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.colors import BLUE, GRAY, LIGHT, ORANGE, SKY
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.page import Plot
from vbiopsy.report.plots import draw_intervals, interval_plot
from vbiopsy.report.style import COLUMN_IN, SMALLEST_PT, TWO_COLUMNS_IN, new_figure, styled
from vbiopsy.report.words import percent, short_names, with_interval
from vbiopsy.stats.bootstrap import Estimate

MOST_IN_FOREST = 20
MOST_CLUSTERED = 1000
_MOST_NAMED = 25
_COLORS = {"encoder": BLUE, "encoder_without_generator": SKY, "tile": ORANGE}
_DISTANCES = {
    "within_patient": "Two tiles of one tumor",
    "encoder": "Predicted and real",
    "tile": "Virtual biopsy and real",
    "constant": "Constant and real",
    "between_patients": "Two patients",
}


def error_plot(evaluation: Evaluation) -> Plot:
    shown = {name: ratio for name, ratio in evaluation.l1_ratio.items() if not name.endswith("tile")}
    caption = (
        "Error against baselines. Lower is better, and 1 is no better than ignoring the MRI. Lines are 95% bootstrap "
        "intervals over patients."
    )
    return _estimates_plot("errors", shown, PREDICTORS, 1, "Held-out L1 / constant's", caption)


def distance_plot(evaluation: Evaluation) -> Plot:
    known = {**evaluation.l1, **evaluation.distances}
    caption = (
        "Distances between feature vectors, with 95% intervals. An average is always closer to a patient than another "
        "patient is, so the constant is the bar to clear."
    )
    shown = {name: known[name] for name in _DISTANCES if name in known}
    return _estimates_plot("distances", shown, _DISTANCES, 0, "Mean L1", caption)


def agreement_plot(evaluation: Evaluation, fdr: float, wording: Wording) -> Plot:
    table = evaluation.agreement
    if evaluation.adjusted is not None:
        table = table.assign(adjusted_r=evaluation.adjusted.agreement["r"])
    tested = table.dropna(subset="r").sort_values(["p", "target"])
    shown = wording.chosen(tested, "target", MOST_IN_FOREST)
    shown = shown.assign(label=wording.scores(shown["target"]))
    estimates = estimates_in(shown, "r", "ci")
    adjusted = evaluation.adjusted
    figure = interval_plot(
        shown["label"],
        estimates,
        reference=0,
        emphasized=shown["significant"],
        marks={f"adjusted for {listed(adjusted.confounders)}": shown["adjusted_r"]} if adjusted else None,
        texts={"r (95% CI)": [with_interval(estimate, ".2f") for estimate in estimates]},
        xlabel="r of virtual with real histology",
    )
    caption = f"Each score's agreement. Filled squares are significant at {percent(fdr)} FDR."
    caption += wording.choice_note(shown["target"], len(tested), "their r is")
    return Plot.for_paper("agreement", figure, shown, caption)


@styled()
def direct_plot(virtual: pd.DataFrame, direct: pd.DataFrame) -> Plot:
    figure, panel = new_figure(COLUMN_IN, COLUMN_IN - 0.2)
    size = 24 if len(virtual) <= _MOST_NAMED else 8
    for significant, color, label in ((False, GRAY, "not significant"), (True, BLUE, "significant")):
        rows = virtual["significant"] == significant
        panel.scatter(direct["r"][rows], virtual["r"][rows], size, color, alpha=0.7, linewidths=0, label=label)
    both = np.concatenate([direct["r"], virtual["r"], [0]])
    limits = np.nanmin(both) - 0.05, np.nanmax(both) + 0.05
    panel.plot(limits, limits, color=LIGHT, linewidth=1, zorder=0)
    panel.set(xlim=limits, ylim=limits, xlabel="r, directly from radiomics", ylabel="r, through the encoder")
    figure.legend(loc="outside upper right", handletextpad=0, ncols=2)
    numbers = virtual[["target", "r", "significant"]].assign(r_direct=direct["r"])
    caption = "A score under the diagonal is better predicted by ridge straight from the radiomics."
    return Plot.for_paper("direct_prediction", figure, numbers, caption)


@styled()
def clusters_plot(real: pd.DataFrame, wording: Wording) -> Plot:
    """`real` holds at least two scores, each of which varies."""
    real = real.iloc[:, :: -(-real.shape[1] // MOST_CLUSTERED)]
    correlation = np.corrcoef(fill_missing(real.to_numpy()), rowvar=False)
    order = hierarchy.leaves_list(hierarchy.linkage(squareform((1 - correlation).clip(0), checks=False), "average"))
    numbers = pd.DataFrame(correlation, real.columns, real.columns).iloc[order, order]
    is_named = len(order) <= _MOST_NAMED
    figure, panel = new_figure(*((TWO_COLUMNS_IN, 1.6 + 0.12 * len(order)) if is_named else (COLUMN_IN, 3.0)))
    image = panel.imshow(numbers, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none", aspect="auto")
    figure.colorbar(image, ax=panel, shrink=0.7, label="r", ticks=[-1, 0, 1]).outline.set_visible(False)
    panel.set(xticks=[], yticks=[], xlabel=f"{len(order)} scores of real histology")
    panel.spines[:].set_visible(False)
    if is_named:
        panel.set_yticks(range(len(order)), short_names(wording.scores(numbers.index), 40), fontsize=SMALLEST_PT)
    caption = "How the scores cluster. Scores in one block carry the same information, and are not separate findings."
    table = numbers.round(3).rename_axis("score").reset_index(allow_duplicates=True)
    return Plot.for_paper("score_clusters", figure, table, caption)


@styled()
def _estimates_plot(
    name: str, shown: Mapping[str, Estimate], labels: Mapping[str, str], reference: float, axis: str, caption: str
) -> Plot:
    figure, panel = new_figure(COLUMN_IN, 0.6 + 0.28 * len(shown))
    colors = [_COLORS.get(key, GRAY) for key in shown]
    draw_intervals(panel, [textwrap.fill(labels[key], 20) for key in shown], list(shown.values()), colors, reference)
    panel.set_xlabel(axis, fontsize=8)
    panel.locator_params(axis="x", nbins=4)
    rows = [(labels[key], *astuple(estimate)) for key, estimate in shown.items()]
    return Plot.for_paper(name, figure, pd.DataFrame(rows, columns=["label", "value", "ci_low", "ci_high"]), caption)
