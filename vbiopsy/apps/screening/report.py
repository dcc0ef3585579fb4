"""What a screen found, its negative control, and its methods."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.apps.screening.trials import Screen
from vbiopsy.report.accuracy import estimates_in, readable
from vbiopsy.report.colors import INK
from vbiopsy.report.page import Block, Notice, Plot, Section, Table, Text
from vbiopsy.report.plots import auroc_plot
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import counted, short_names

MOST_PLOTTED = 25
MOST_COHORTS = 40


def screen_headline(plan: Screen, results: pd.DataFrame, shuffles: pd.DataFrame) -> str:
    settings = plan.settings
    found = results[results["found"]]
    text = (
        f"{len(found)} of {counted(len(results), 'test')} found a marker "
        f"(q ≤ {settings.fdr:g} and AUROC ≥ {settings.min_auroc:g})"
    )
    if len(found):
        best = found.loc[found["auroc"].idxmax()]
        text += f"; the strongest is {_name(best, results)}, with AUROC {best['auroc']:.2f}"
    if len(shuffles):
        wrong = int((shuffles["found"] > 0).sum())
        text += f". With the labels shuffled, {wrong} of {len(shuffles)} screens found anything"
    return f"{text}."


def screen_sections(
    plan: Screen, results: pd.DataFrame, shuffles: pd.DataFrame, untested: pd.DataFrame, within: str | None
) -> list[Section]:
    top = results.sort_values(["found", "auroc"], ascending=False).head(MOST_PLOTTED)
    names = [_name(row, results) for _, row in top.iterrows()]
    blocks: list[Block] = [Text(screen_headline(plan, results, shuffles))]
    if len(results) / (plan.most_permutations + 1) > plan.settings.fdr:
        blocks.append(Notice(f"{plan.most_permutations:,} permutations are too few to find a lone marker; use more."))
    caption = "The highest held-out AUROCs; those found are in color. The best of many are optimistic, by selection."
    blocks.append(Plot.of(auroc_plot(names, estimates_in(top, "auroc"), top["found"]), caption))
    if results["cohort"].nunique() > 1:
        blocks.append(Plot.of(_grid(results), "Held-out AUROC in each cohort. Large, outlined squares were found."))
    shown = readable(results)[["cohort", "marker", "positive", "n", "positives", "AUROC", "PPV", "p", "q", "found"]]
    shown = shown.assign(marker=short_names(shown["marker"], 40))
    blocks.append(Table(shown, "Every test, by p. screen.csv also has sensitivity, specificity and NPV."))
    if len(untested):
        blocks.append(Table(untested, "Not tested.", shown=3))
    return [Section("Findings", blocks), Section("Methods", [Text(_methods(plan, shuffles, within))])]


def _name(row: pd.Series, results: pd.DataFrame) -> str:
    positive = "high" if row["positive"].startswith(("> ", "≥ ")) else row["positive"]
    return f"{row['marker']}: {positive}" + (f" in {row['cohort']}" if results["cohort"].nunique() > 1 else "")


@styled()
def _grid(results: pd.DataFrame) -> Figure:
    ranked = results.sort_values(["found", "auroc"], ascending=False).drop_duplicates(["marker", "cohort"])
    markers = pd.Index(ranked["marker"].unique()[:MOST_PLOTTED])
    cohorts = pd.Index(ranked["cohort"].unique()[:MOST_COHORTS]).sort_values()
    cells = ranked[ranked["marker"].isin(markers) & ranked["cohort"].isin(cohorts)]
    figure, plot = new_figure(min(PAGE_WIDTH_IN, 4.6 + 0.3 * len(cohorts)), 1.6 + 0.22 * len(markers))
    squares = plot.scatter(
        cohorts.get_indexer(cells["cohort"]),
        markers.get_indexer(cells["marker"]),
        np.where(cells["found"], 110, 35),
        cells["auroc"],
        marker="s",
        cmap="YlGnBu",
        vmin=0.4,
        vmax=1,
        edgecolors=INK,
        linewidths=np.where(cells["found"], 0.8, 0),
    )
    plot.set(xlim=(-0.6, len(cohorts) - 0.4), ylim=(len(markers) - 0.4, -0.6))
    plot.set_xticks(range(len(cohorts)), short_names(cohorts, 20), rotation=45, ha="right", rotation_mode="anchor")
    plot.set_yticks(range(len(markers)), short_names(markers, 45))
    figure.colorbar(squares, label="AUROC", shrink=0.6)
    return figure


def _methods(plan: Screen, shuffles: pd.DataFrame, within: str | None) -> str:
    settings = plan.settings
    n_tiles = sum(map(len, plan.bags.values()))
    text = (
        f"For each marker and cohort, an L2-penalized logistic regression was fitted to standardized feature vectors "
        f"({n_tiles:,} of {len(plan.bags):,} patients), with every patient weighing the same and scored by their mean "
        f"probability. Patients were split into {settings.folds} stratified folds (seed {plan.seed}), and the AUROC "
        "compares patients within a fold. Markers that are numbers were cut at their cohort's median. Each fold was "
        "called at Youden's threshold, from a cross-validation among the other folds. p is one-sided, from up to "
        f"{plan.most_permutations:,} permutations of the labels within folds{f' and {within}' if within else ''}, with "
        "the regression's first Newton step refitted each time; q is Benjamini and Hochberg's, over all the tests."
    )
    if within:
        text += f" Only p and q are adjusted for {within}."
    if len(shuffles):
        text += (
            f" As a control, the tests were repeated {len(shuffles)} times with each cohort's labels shuffled: "
            f"{shuffles['share_small_p'].mean():.1%} of the p-values were then 0.05 or less, and "
            f"{(shuffles['within_fdr'] > 0).sum()} screens had any q ≤ {settings.fdr:g}."
        )
    return text
