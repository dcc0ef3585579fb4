"""How well a tile classifier did, and how it was made."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve

from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.performance import Performance, leading
from vbiopsy.classifiers.predictions import Predictions
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.learn.tile_sets import Tiles
from vbiopsy.report.accuracy import MIXED_PATIENTS, estimate_columns
from vbiopsy.report.page import Block, Card, Cards, Picture, Plot, Section, Table, Text
from vbiopsy.report.plots import DASHED, MOST_CURVES, Roc, draw_roc, pairs_plot
from vbiopsy.report.style import CURVE_STYLES, PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import format_number, interval_cell
from vbiopsy.stats.bootstrap import Estimate

MOST_SCATTERS = 3
MOST_EXAMPLE_SCORES = 8
EXAMPLES = 4


def performance_table(performances: Sequence[Performance]) -> pd.DataFrame:
    rows = [
        {"score": each.score, "level": each.level, **each.counts}
        | estimate_columns("auroc", each.auroc)
        | estimate_columns("ap", each.ap)
        | estimate_columns("r", each.r)
        for each in performances
    ]
    return pd.DataFrame(rows).astype({"positives": "Int64"})


def performance_section(performances: Sequence[Performance], predictions: Predictions, tiles: Tiles) -> Section:
    main = leading(performances)
    text = (
        f"{len(predictions.by_patient):,} patients in {len(set(predictions.folds))} folds. Each tile was "
        "scored by a classifier that had seen nothing of its patient, and a patient's score is the mean of its tiles'."
    )
    if any(each.level == "tile" for each in main):
        text += f" {MIXED_PATIENTS}"
    rows = [
        {"score": each.score, "by": each.level, **each.counts}
        | {name: interval_cell(estimate, ".3f") for name, estimate in _measures(each).items()}
        for each in performances
    ]
    table = pd.DataFrame(rows).astype({"positives": "Int64"}).dropna(axis=1, how="all")
    blocks: list[Block] = [Text(text)]
    classes = [each for each in main if each.is_class and np.isfinite(each.ap.value)]
    if classes:
        blocks.append(_curves(classes[:MOST_CURVES]))
    numbers = [each for each in main if not each.is_class]
    if numbers:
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
    classifier: TileClassifier, settings: ClassifierSettings, trained_on: str, start: str, *, kept_head: bool
) -> Section:
    """`start` says where its backbone's weights came from."""
    spec = classifier.spec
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
    meanings = pd.DataFrame(classifier.score_meanings.items(), columns=["score", "meaning"])
    return Section("The classifier", [Text(text), Table(meanings, "What each score stands for.")])


@styled()
def _curves(classes: Sequence[Performance]) -> Plot:
    figure, (roc, precision) = new_figure(PAGE_WIDTH_IN, 3.4, ncols=2)
    draw_roc(roc, [Roc(each.score, each.truth, each.values) for each in classes], "ROC")
    for each, style in zip(classes, CURVE_STYLES, strict=False):
        precisions, recalls, _ = precision_recall_curve(each.truth, each.values)
        precision.plot(recalls, precisions, drawstyle="steps-post", clip_on=False, **style)
    if len(classes) == 1:
        precision.axhline(classes[0].truth.mean(), **DASHED)
    precision.set(xlabel="recall", ylabel="precision", title="Precision and recall")
    precision.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    levels = " or ".join(sorted({each.level for each in classes}))
    return Plot.of(figure, f"By {levels}, with the folds pooled. A dashed line is chance.")


def _scatters(numbers: Sequence[Performance]) -> Plot:
    pairs = {
        f"{each.score}: r {format_number(each.r.value)}": pd.DataFrame({"truth": each.truth, "value": each.values})
        for each in numbers
    }
    caption = "Each patient's mean prediction against its label. On the dashed line, they are equal."
    return Plot.of(pairs_plot(pairs, "label", "predicted"), caption)


def _measures(each: Performance) -> dict[str, Estimate]:
    return {"AUROC": each.auroc, "AP": each.ap} if each.is_class else {"r": each.r}


def _examples(predictions: Predictions, tiles: Tiles) -> Cards:
    meanings = [pair for target in predictions.targets for pair in target.meanings.items()]
    cards = []
    for (score, meaning), values in zip(meanings[:MOST_EXAMPLE_SCORES], predictions.values.T, strict=False):
        for end, order in ("lowest", values.argsort()), ("highest", values.argsort()[::-1]):
            rows = order[~pd.Series(predictions.patients[order]).duplicated()][:EXAMPLES]
            pictures = [Picture.of(tiles[int(row)], format_number(values[row])) for row in rows]
            cards.append(Card(f"{score}: {end} {meaning}", pictures))
    return Cards(cards, picture_px=108, shown=8)
