"""How well the verdicts of an ensemble agree with the labels."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from vbiopsy.apps.classifiers.ensemble.model import Ensemble
from vbiopsy.apps.classifiers.ensemble.settings import EnsembleSettings, ThresholdSettings
from vbiopsy.apps.classifiers.ensemble.verdicts import Rule
from vbiopsy.classifiers.performance import Performance
from vbiopsy.classifiers.predictions import Predictions
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.report.accuracy import accuracy_columns, estimate_in, readable
from vbiopsy.report.colors import INK
from vbiopsy.report.page import Block, Plot, Section, Table, Text
from vbiopsy.report.plots import MOST_CURVES, Roc, draw_roc, panel_grid
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import short_names, with_interval
from vbiopsy.stats.classification import accuracy_of_calls, auroc

_MOST_CONFUSIONS = 4


def accuracy_row(one: Performance) -> dict[str, float]:
    return accuracy_columns(one.auroc, accuracy_of_calls(one.called, one.truth, one.patients))


def performance_table(measured: Sequence[Performance]) -> pd.DataFrame:
    """`member_auroc` is what one member alone reaches, on average."""
    return pd.DataFrame(
        {"level": one.level, "score": one.score, "class": one.positive_class}
        | accuracy_row(one)
        | {"member_auroc": np.mean([auroc(own, one.truth, folds=one.folds).value for own in one.member_values.T])}
        for one in measured
    )


def performance_headline(performance: pd.DataFrame) -> str:
    """For the coarsest level that has labels."""
    rows = performance[performance["level"] == performance["level"].iloc[0]]
    if len(rows) > 1:
        return f"mean AUROC {rows['auroc'].mean():.3f} over {len(rows)} scores, by {rows['level'].iloc[0]}"
    return f"AUROC {with_interval(estimate_in(rows.iloc[0], 'auroc'))}, by {rows['level'].iloc[0]}"


def performance_section(
    title: str, about: str, measured: Sequence[Performance], performance: pd.DataFrame, levels: Sequence[Predictions]
) -> Section:
    shown = readable(performance).drop(columns="member_auroc")
    caption = (
        "With 95% intervals that count patients, not tiles. PPV and NPV hold only for a cohort with this share of "
        "positives."
    )
    if any(one.member_values.shape[1] > 1 for one in measured):
        shown["One member"] = performance["member_auroc"].round(3)
        caption += " One member is the mean AUROC of the members on their own."
    curves = roc_plot(measured, [one.score for one in measured])
    blocks: list[Block] = [Text(about), Table(shown, caption, shown=20), curves]
    for name, counts in islice(confusions(levels), _MOST_CONFUSIONS):
        right = np.trace(counts) / counts.to_numpy().sum()
        blocks.append(Plot.of(_confusion_figure(counts), f"{name}: {right:.1%} of the calls are right."))
    return Section(title, blocks)


@styled()
def roc_plot(measured: Sequence[Performance], names: Sequence[str]) -> Plot:
    """A panel for each level."""
    levels: dict[str, list[Roc]] = {one.level: [] for one in measured}
    for one, name in zip(measured, names, strict=True):
        if one.varies:
            levels[one.level].append(Roc(name, one.truth, one.values, one.called))
    figure, panels = panel_grid(len(levels), 3.8, 3.6)
    for panel, (level, curves) in zip(panels, levels.items(), strict=True):
        draw_roc(panel, curves, f"By {level}")
    part = f" The first {MOST_CURVES} scores." if len(set(names)) > MOST_CURVES else ""
    return Plot.of(figure, f"ROC curves, with a dot for the calls.{part}")


def confusions(levels: Sequence[Predictions]) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each target of three or more classes: a row for each true class, and a column for each call."""
    for level in levels:
        for target, truth, calls in zip(level.targets, level.truth.T, level.calls.T, strict=True):
            known = ~np.isnan(truth)
            if len(target.classes) > 2 and known.any():
                counts = confusion_matrix(truth[known], calls[known], labels=range(len(target.classes)))
                yield f"{target.name}, by {level.level}", pd.DataFrame(counts, target.classes, target.classes)


@styled()
def _confusion_figure(counts: pd.DataFrame) -> Figure:
    side_in = min(1.8 + 0.35 * len(counts), PAGE_WIDTH_IN)
    figure, panel = new_figure(side_in, side_in)
    shares = counts.to_numpy() / np.maximum(counts.to_numpy().sum(axis=1, keepdims=True), 1)
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts.to_numpy()):
        color = "white" if shares[row, column] > 0.55 else INK
        panel.text(column, row, counts.iloc[row, column], ha="center", va="center", fontsize=7.5, color=color)
    names = short_names(counts.index, 24)
    panel.set_xticks(range(len(names)), names, rotation=45, ha="right")
    panel.set_yticks(range(len(names)), names)
    panel.set(xlabel="called", ylabel="labelled")
    return figure


def describe_rule(ensemble: Ensemble) -> str:
    count = len(ensemble.members)
    voting = ensemble.spec.rule.combine == "vote"
    tile = f"the share of {count} members that vote for the class" if voting else f"the mean of {count} members'"
    pooled = "the share of its tiles that are called so" if voting else "the mean over its tiles"
    unit = ensemble.spec.unit
    return f"A tile's score is {tile if count > 1 else 'that of the classifier'}, and a {unit}'s is {pooled}."


def describe_thresholds(settings: ThresholdSettings) -> str:
    if settings.threshold:
        return f"The threshold was {settings.threshold:g}, as given."
    kind = f"the highest with a sensitivity of {settings.sensitivity:g}" if settings.sensitivity else "Youden's"
    return f"Thresholds were {kind}, fixed on training patients, each scored by a classifier that had not learned them."


def describe_learning(backbone: str, settings: ClassifierSettings) -> str:
    if settings.layers == "head":
        return f"A linear head was fitted on the features of {backbone}."
    stages = "stage" if settings.last_stages == 1 else f"{settings.last_stages} stages"
    part = "All layers" if settings.layers == "all" else f"The head and the last {stages}"
    return f"{part} of {backbone} were tuned for {settings.epochs:g} epochs at a rate of {settings.learning_rate:g}."


def describe_members(settings: EnsembleSettings) -> str:
    part = "a balanced part of " if settings.subsets == "balanced" else ""
    return f"Each of {settings.members} members learned from {part}all but one of {settings.members} folds of patients."


def threshold_blocks(rule: Rule, unit: str) -> list[Block]:
    table = pd.DataFrame({"for a tile": rule.tile_thresholds, f"for a {unit}": rule.pooled_thresholds}, dtype=float)
    caption = "The saved model's thresholds. A score at or above one is a positive call."
    return [Table(table.rename_axis("target").reset_index(), caption)] if len(table) else []
