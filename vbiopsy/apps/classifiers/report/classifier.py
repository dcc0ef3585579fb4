"""How well a tile classifier did, and how it was made."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve, roc_curve

from vbiopsy.classifiers.model import ClassifierSpec
from vbiopsy.classifiers.performance import Performance, Predictions, counts, leading
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.classifiers.tiles import Tiles
from vbiopsy.report.accuracy import MIXED_PATIENTS, estimate_columns, with_interval
from vbiopsy.report.page import Block, Card, Cards, Picture, Plot, Section, Table, Text
from vbiopsy.report.style import BLUE, GRAY, PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import short_name

MOST_CURVES, MOST_SCATTERS, MOST_EXAMPLE_SCORES, EXAMPLES = 12, 3, 8, 4
_COLORS = 6


def performance_table(performances: Sequence[Performance]) -> pd.DataFrame:
    rows = [
        {"score": each.score, "level": each.level, **counts(each)}
        | estimate_columns("auroc", each.auroc)
        | estimate_columns("ap", each.ap)
        | estimate_columns("r", each.r)
        for each in performances
    ]
    return pd.DataFrame(rows).astype({"positives": "Int64"})


def performance_section(performances: Sequence[Performance], predictions: Predictions, tiles: Tiles) -> Section:
    main = leading(performances)
    text = (
        f"{len(predictions.by_patient):,} patients in {predictions.patient_folds.nunique()} folds. Each tile was "
        "scored by a classifier that had seen nothing of its patient, and a patient's score is the mean of its tiles'."
    )
    if any(each.level == "tile" for each in main):
        text += f" {MIXED_PATIENTS}"
    rows = [
        {"score": each.score, "by": each.level, **counts(each)}
        | ({"AUROC": with_interval(each.auroc), "AP": with_interval(each.ap)} if each.is_class else {})
        | ({} if each.is_class else {"r": with_interval(each.r)})
        for each in performances
    ]
    table = pd.DataFrame(rows).astype({"positives": "Int64"}).dropna(axis=1, how="all")
    blocks: list[Block] = [Text(text)]
    if classes := [each for each in main if each.is_class and np.isfinite(each.ap.value)]:
        blocks.append(_curves(classes[:MOST_CURVES]))
    if numbers := [each for each in main if not each.is_class]:
        blocks.append(_scatters(numbers[:MOST_SCATTERS]))
    caption = (
        "Out of fold, with 95% intervals that count patients. AUROC and r compare patients of one fold only. "
        "Average precision (AP) pools the folds; by chance it is the share of positives."
    )
    examples = "The tiles with the lowest and the highest scores out of fold, no two of one patient."
    return Section(
        "Cross-validation", [*blocks, Table(table, caption, shown=20), Text(examples), _examples(predictions, tiles)]
    )


def model_section(
    spec: ClassifierSpec, settings: ClassifierSettings, trained_on: str, start: str, *, kept_head: bool
) -> Section:
    """`start` says where its backbone's weights came from."""
    size = f"{spec.tile_px} px" + (f" and {spec.tile_um:g} µm" if spec.tile_um else ", of unknown scale")
    text = (
        f"The final classifier was trained on {trained_on}, at {size}. Its backbone is {spec.backbone}, from {start}."
    )
    if kept_head:
        text += " That model's linear head was kept as the starting point."
    else:
        text += " A linear head was fitted on its features, with the penalty chosen among the training patients."
    if settings.layers != "head":
        part = "all layers" if settings.layers == "all" else f"the last {settings.last_stages} of its stages"
        text += (
            f" Then {part} and the head were tuned for {settings.epochs:g} epochs by AdamW (batches of "
            f"{settings.batch}, learning rate {settings.learning_rate:g}, weight decay {settings.weight_decay:g})."
        )
    if settings.balance:
        text += " Classes weighed alike, and so did patients, so a probability does not reflect how common a class is."
    if settings.stain != "none":
        text += f" Stain is normalized by {settings.stain.capitalize()}'s method."
    meanings = pd.DataFrame(spec.meanings.items(), columns=["score", "meaning"])
    return Section("The classifier", [Text(text), Table(meanings, "What each score stands for.")])


@styled()
def _curves(classes: Sequence[Performance]) -> Plot:
    figure, (roc, precision) = new_figure(PAGE_WIDTH_IN, 3.4, ncols=2)
    lines = []
    for position, each in enumerate(classes):
        truth, predicted, style = each.points["truth"], each.points["predicted"], "-" if position < _COLORS else ":"
        lines += roc.plot(*roc_curve(truth, predicted)[:2], style, lw=1.4, clip_on=False)
        precisions, recalls, _ = precision_recall_curve(truth, predicted)
        precision.plot(recalls, precisions, style, lw=1.4, drawstyle="steps-post", clip_on=False)
    roc.plot([0, 1], [0, 1], color=GRAY, lw=0.8, ls="--")
    if len(classes) == 1:
        precision.axhline(classes[0].points["truth"].mean(), color=GRAY, lw=0.8, ls="--")
    square = {"xlim": (0, 1), "ylim": (0, 1), "aspect": "equal"}
    roc.set(xlabel="1 − specificity", ylabel="sensitivity", title="ROC", **square)
    precision.set(xlabel="recall", ylabel="precision", title="Precision and recall", **square)
    figure.legend(lines, [short_name(each.score) for each in classes], loc="outside right center")
    levels = " or ".join(sorted({each.level for each in classes}))
    return Plot.of(figure, f"By {levels}, with the folds pooled. A dashed line is chance.")


@styled()
def _scatters(numbers: Sequence[Performance]) -> Plot:
    figure, (panels,) = new_figure(3.0 * len(numbers), 3.0, ncols=len(numbers), squeeze=False)
    for panel, each in zip(panels, numbers, strict=True):
        _scatter(panel, each)
    return Plot.of(figure, "Each patient's mean prediction against its label.")


def _scatter(panel: Axes, each: Performance) -> None:
    panel.scatter(each.points["truth"], each.points["predicted"], s=12, color=BLUE, alpha=0.7, lw=0)
    panel.set(xlabel="label", ylabel="predicted", title=f"{short_name(each.score, 20)}: r {each.r.value:.2f}")


def _examples(predictions: Predictions, tiles: Tiles) -> Cards:
    cards = []
    for score in predictions.scores.columns[:MOST_EXAMPLE_SCORES]:
        values = predictions.scores[score].to_numpy()
        for end, order in ("lowest", values.argsort()), ("highest", values.argsort()[::-1]):
            rows = order[~pd.Series(predictions.groups[order]).duplicated()][:EXAMPLES]
            cards.append(Card(f"{score}: {end}", [Picture.of(tiles[int(row)], f"{values[row]:.2f}") for row in rows]))
    return Cards(cards, picture_px=108, shown=8)


def input_section(statuses: pd.DataFrame, notes: Sequence[str]) -> list[Section]:
    """What was doubted or left out, if anything was."""
    blocks: list[Block] = [Text(" ".join(notes))] if notes else []
    if len(failed := statuses[statuses["status"] != "ok"]):
        table = failed[["patient", "message"]].rename(columns={"patient": "file", "message": "problem"})
        blocks.append(Table(table, f"{len(failed):,} of {len(statuses):,} files could not be used."))
    return [Section("Input", blocks)] if blocks else []
