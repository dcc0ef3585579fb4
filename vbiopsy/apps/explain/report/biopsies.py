"""The pages that trace a virtual biopsy back to the radiomics."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.methods.attribution import GROUPINGS, OTHER, Attribution
from vbiopsy.apps.explain.report.walks import HOW_DRAWN
from vbiopsy.report.colors import BLUE, INK, ORANGE
from vbiopsy.report.page import Block, Plot, Section, Table, Text
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import counted, short_names, worded

MOST_PATIENTS_SHOWN = 24
MOST_FEATURES_SHOWN = 10


def attribution_headline(score: str, found: Mapping[str, Attribution]) -> str:
    name, first = next(iter(found.items()))
    more = f" The report has {counted(len(found) - 1, 'more patient')}." if len(found) > 1 else ""
    return _sentence(name, score, first) + more


def attribution_sections(
    score: str, found: Mapping[str, Attribution], summary: pd.DataFrame, strips: Sequence[Block]
) -> list[Section]:
    method = (
        "The radiomics move in a straight line from the training cohort's typical values to the patient's, and the "
        "score's gradient is integrated on the way, through the generator and the encoder that predicted this patient. "
        "The attributions sum to the score less the reference: the typical patient's score, drawn in the same layouts. "
        "The pictures show one typical tile, whose own score differs from a mosaic's. "
        "Attributions describe the model, not causes. Features that go together share their credit, so "
        "a group of many tends to get more, and single features say less than groups."
    )
    caption = "The correction is what the gradients alone missed of the difference; it is spread along the way."
    sections = [Section("Scores", [Text(method), Table(summary, caption)])]
    for name, one in list(found.items())[:MOST_PATIENTS_SHOWN]:
        strongest = one.features.head(MOST_FEATURES_SHOWN)[["feature", "value", "attribution"]]
        table = Table(strongest, f"The strongest of {len(one.features):,} features; attributions.csv has all.")
        plots = [_groups_plot(score, one)] if _has_groups(one) else []
        sections.append(Section(f"Patient {name}", [Text(_sentence(name, score, one)), *plots, table]))
    return [*sections, Section("Tiles", [Text(HOW_DRAWN), *strips])]


def radiomic_sections(summary: pd.DataFrame, strips: Sequence[Block]) -> list[Section]:
    method = (
        "One radiomic feature goes over its usual range among the training patients, and the encoder that predicted "
        "the patient gives the tile. Alone, one feature among thousands changes little, and describes a tumor that "
        "could not exist. So, in a cohort of ten or more, another row lets the other features follow it as they do "
        "across the cohort. This shows what the model associates with the feature, not what the feature causes."
    )
    table = Table(worded(summary), "Scores at the low and the high end of each feature's range.")
    about = Text(f"{HOW_DRAWN} A position is the feature's value.")
    return [Section("Features", [Text(method), table]), Section("Tiles", [about, *strips])]


def _has_groups(attribution: Attribution) -> bool:
    return bool((attribution.features["class"] != OTHER).any())


def _sentence(name: str, score: str, one: Attribution) -> str:
    sentence = f"{score} of {name} is {one.score:.3g}, against {one.reference:.3g} for a typical patient."
    if not _has_groups(one):
        return f"{sentence} The strongest feature is {one.features['feature'][0]}."
    leaders = {grouping: one.by(grouping).iloc[0] for grouping in GROUPINGS[:3]}
    parts = [f"the {grouping} {row['group']} ({row['attribution']:+.2g})" for grouping, row in leaders.items()]
    return f"{sentence} The strongest are {parts[0]}, {parts[1]} and {parts[2]}."


@styled()
def _groups_plot(score: str, attribution: Attribution) -> Plot:
    figure, panels = new_figure(PAGE_WIDTH_IN, 2.3, ncols=len(GROUPINGS), sharex=True)
    tables = [attribution.by(grouping).head(MOST_FEATURES_SHOWN) for grouping in GROUPINGS]
    for panel, grouping, table in zip(panels, GROUPINGS, tables, strict=True):
        labels = short_names((f"{row.group} ({row.features:,})" for row in table.itertuples()), 26)
        colors = np.where(table["attribution"] > 0, ORANGE, BLUE)
        panel.barh(range(len(table)), table["attribution"], color=colors, tick_label=labels)
        panel.axvline(0, color=INK, linewidth=0.6)
        panel.locator_params("x", nbins=3)
        panel.set(title=grouping.capitalize(), ylim=(max(map(len, tables)) - 0.4, -0.6))
    caption = f"What each group adds to {score}, with its number of features. Each panel divides the same total."
    return Plot.of(figure, caption)
