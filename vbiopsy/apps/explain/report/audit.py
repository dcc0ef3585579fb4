"""The page of a batch-effect audit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.methods.audit import REACH_DEVIATIONS, STAIN_DRIVEN_FROM
from vbiopsy.apps.explain.methods.restaining import STAIN_NAMES
from vbiopsy.apps.explain.report.walks import HOW_DRAWN
from vbiopsy.gan.crops import STAIN_STRENGTH_SD
from vbiopsy.report.colors import BLUE, LIGHT, ORANGE
from vbiopsy.report.page import Block, Plot, Section, Table, Text
from vbiopsy.report.plots import panel_grid
from vbiopsy.report.style import styled
from vbiopsy.report.words import format_number, worded


def audit_headline(name: str, summary: pd.DataFrame) -> str:
    sentences = []
    for row in summary.itertuples():
        verdict = "stain-driven" if row.stain_driven else "not stain-driven"
        doubt = ", though not clearly" if row.ci_low < STAIN_DRIVEN_FROM < row.ci_high else ""
        subject = f"The prediction of {name}" if row.Index == 0 else f"After {row.normalization}, it"
        sentences.append(
            f"{subject} is {verdict}{doubt}: restaining moves it by {row.stain_swing:.2f} SD. Its leading component "
            f"carries {row.contribution:.0%}, of which {np.clip(row.stain_share, 0, 1):.0%} is stain."
        )
    return " ".join(sentences)


def audit_sections(
    headline: str, summary: pd.DataFrame, components: pd.DataFrame, strips: Sequence[Block], tiles: int
) -> list[Section]:
    method = (
        f"The model's gradients were taken through the generator at {tiles} tiles. Their principal components are "
        "ranked by contribution: the share of the difference between the mean gradients toward a high and a low "
        "prediction. A component's effect is the change of the model's output (log-odds, for a probability) from "
        f"{REACH_DEVIATIONS:g} standard deviations (SD) below a tile to as many above. Its stain share is the part of "
        "that effect which its change of mean color has alone."
    )
    rule = (
        "Tissue classes differ in color too, so the verdict rests on the stain swing. Each tile is restained by about "
        f"{STAIN_STRENGTH_SD:.0%} each way, along the one stain direction to which the model is most sensitive. The "
        "swing is the change of the output between the two, in SD of the output among the tiles. From "
        f"{STAIN_DRIVEN_FROM:g}, the model is called stain-driven. The audit does not test other batch effects, such "
        "as focus or compression: a normalized model that still predicts the site has found something else."
    )
    caption = (
        "The stain swing with its 95% interval over tiles, and the leading component. An AUROC is that of a model "
        "trained here, on held-out patients."
    )
    findings = summary.drop(columns=list(STAIN_NAMES)).dropna(axis=1, how="all")
    stains = (
        summary.set_index("normalization")[list(STAIN_NAMES)].map(format_number, form=".0%", signed=True).reset_index()
    )
    result: list[Block] = [
        Text(headline),
        Table(worded(findings), caption),
        contribution_plot(components),
        Text(method),
        Text(rule),
        Table(worded(components.dropna()), "The components that are drawn below, with the intervals of their shares."),
        Table(stains, "The change of each stain's strength that raises the prediction most."),
    ]
    about = f"{HOW_DRAWN} Tiles are shown before any normalization, and scored after it."
    return [Section("Result", result), Section("Components", [Text(about), *strips])]


@styled()
def contribution_plot(components: pd.DataFrame) -> Plot:
    parts = list(components.groupby("normalization", sort=False))
    figure, panels = panel_grid(len(parts), 4.0, 2.4, sharey=True)
    for panel, (name, part) in zip(panels, parts, strict=True):
        ranks = part["component"]
        shares = 100 * part["contribution"]
        stain = shares * part["stain_share"].clip(0, 1)
        tested = stain.notna()
        panel.bar(ranks[tested], stain[tested], color=ORANGE, zorder=2, label="stain")
        panel.bar(ranks[tested], shares[tested], color=BLUE, label="not stain")
        panel.bar(ranks[~tested], shares[~tested], color=LIGHT, label="not tested")
        panel.set(title=f"Normalization: {name}", xlabel="Component", xticks=[1, *np.arange(5, ranks.max() + 1, 5)])
    panels[0].set_ylabel("Contribution (%)")
    panels[-1].legend()
    return Plot.of(figure, "Each component's contribution to the prediction, by normalization.")
