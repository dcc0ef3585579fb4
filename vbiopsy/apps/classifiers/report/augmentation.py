"""What generated patches did for a classifier, and what they look like."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.apps.classifiers.augmentation import Chosen
from vbiopsy.apps.classifiers.ensemble.settings import AugmentationSettings
from vbiopsy.apps.classifiers.patches import Patches
from vbiopsy.apps.classifiers.report.ensemble import accuracy_row, roc_plot
from vbiopsy.classifiers.performance import Performance
from vbiopsy.learn.tile_sets import Tiles
from vbiopsy.report.accuracy import estimate_columns, estimate_in, readable
from vbiopsy.report.colors import BLUE, GRAY, INK
from vbiopsy.report.page import Card, Cards, Picture, Plot, Section, Table, Text
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import with_interval
from vbiopsy.stats.classification import auroc_difference

ARMS = ("augmented", "real only")
_PATCHES_SHOWN = 9


def comparison_tables(
    augmented: Sequence[Performance], real_only: Sequence[Performance]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each arm's performance at each level, and the paired gain in AUROC."""
    pairs = list(zip(augmented, real_only, strict=True))
    performance = pd.DataFrame(
        {"level": one.level, "training": arm} | accuracy_row(one)
        for pair in pairs
        for arm, one in zip(ARMS, pair, strict=True)
    )
    gain = pd.DataFrame(
        {"level": ours.level, "augmented": ours.auroc.value, "real_only": theirs.auroc.value}
        | estimate_columns("gain", auroc_difference(ours.values, theirs.values, ours.truth, ours.patients, ours.folds))
        for ours, theirs in pairs
    )
    return performance, gain


def comparison_headline(gain: pd.DataFrame) -> str:
    sentences = []
    for _, row in gain.iterrows():
        found = estimate_in(row, "gain")
        verdict = "a gain" if found.low > 0 else "a loss" if found.high < 0 else "no clear difference"
        sentences.append(
            f"By {row['level']}, the AUROC is {row['augmented']:.3f} with generated patches and {row['real_only']:.3f} "
            f"without: {verdict}, {with_interval(found, signed=True)}."
        )
    return " ".join(sentences)


def comparison_section(
    headline: str, performance: pd.DataFrame, augmented: Sequence[Performance], real_only: Sequence[Performance]
) -> Section:
    caption = (
        "Held-out patients. The 95% intervals count patients, not tiles; they leave out how much another seed would "
        "change each classifier."
    )
    curves = roc_plot([*augmented, *real_only], [arm for arm in ARMS for _ in augmented])
    return Section(
        "With and without generated patches", [Text(headline), Table(readable(performance), caption), curves]
    )


def patch_table(patches: Mapping[str, Patches], tile_names: np.ndarray) -> pd.DataFrame:
    rows = [
        (f"patches/{name}/{row + 1}.png", tile_names[anchor], made.chosen.similarity[row])
        for name, made in patches.items()
        for row, anchor in enumerate(made.anchors)
    ]
    return pd.DataFrame(rows, columns=["file", "made_from", "similarity"])


def patches_section(chosen: Chosen, drawn: Tiles, sources: Tiles, aggressive: str) -> Section:
    cards = [
        Card(
            f"Rank {row + 1}",
            [Picture.of(sources[row], "real"), Picture.of(drawn[row], "synthetic")],
            [f"cosine {chosen.similarity[row]:.2f}"],
        )
        for row in np.unique(np.linspace(0, len(drawn) - 1, _PATCHES_SHOWN).astype(int)).tolist()
    ]
    about = (
        f"For the saved classifier, {len(drawn) + len(chosen.rejected_similarity):,} patches were drawn from the "
        f"features of {aggressive} training tiles, and the {len(drawn):,} most like that class were kept. Below, some "
        "from the best to the last, each beside the real tile that it was made from."
    )
    caption = f"Cosine similarity to the mean of the {aggressive} tiles, seen from midway between the two classes."
    return Section("Generated patches", [Text(about), Cards(cards), Plot.of(_similarity_figure(chosen), caption)])


@styled()
def _similarity_figure(chosen: Chosen) -> Figure:
    figure, panel = new_figure(0.6 * PAGE_WIDTH_IN, 2.4)
    drawn = [chosen.rejected_similarity, chosen.similarity]
    edges = np.histogram_bin_edges(np.concatenate([*drawn, chosen.real_similarity]), 30)
    panel.hist(drawn, edges, stacked=True, color=[GRAY, BLUE], label=["drawn, rejected", "drawn, kept"])
    panel.hist(chosen.real_similarity, edges, histtype="step", color=INK, label="real")
    panel.set(xlabel="cosine similarity", ylabel="patches")
    panel.legend()
    return figure


def describe_design(settings: AugmentationSettings, parts: int, unseen: int, seen: int) -> str:
    others = f" The {seen} whom it saw were only trained on." if seen else ""
    folds = "at once" if settings.folds == 1 else f"in {settings.folds} folds"
    return (
        f"The {unseen} patients whom the generator never saw were tested {folds}.{others} One in {parts} training "
        "patients was set aside for the thresholds, and patches were made from the features of the rest alone. The "
        "two classifiers of a fold had the same patients, seed, class weights and number of steps."
    )
