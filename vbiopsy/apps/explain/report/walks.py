"""What the pages of transitions, descents and attention grids say."""

from collections.abc import Sequence

import pandas as pd

from vbiopsy.report.page import Block, Notice, Section, Table, Text
from vbiopsy.report.words import worded

HOW_DRAWN = (
    "Every tile but those marked real is synthetic. A strip keeps the layout of the tile that it starts from, and each "
    "score is that of the tile as drawn. The bar above a tile is its first probability."
)


def transition_sections(
    fits: pd.DataFrame, moves: pd.DataFrame, strips: Sequence[Block], reach: float, *, together: bool
) -> list[Section]:
    method = (
        f"A tile's feature vector is moved {reach:g} standard deviations (SD) each way along a direction, and drawn. A "
        "direction holds all that differs between its two sides, stain and site included."
    )
    if together:
        method += " The row named together moves along all of them at once."
    blocks: list[Block] = [Text(method)]
    if len(fits):
        caption = (
            "The logistic regressions whose coefficients are the directions. The AUROC and its 95% interval are on "
            "held-out patients, and are missing unless each side has at least two known patients."
        )
        blocks.append(Table(worded(fits), caption))
        weak = fits["direction"][fits["ci_low"] <= 0.5]
        if len(weak):
            blocks.append(Notice(f"Not clearly better than chance, so its strips may show noise: {'; '.join(weak)}."))
    if len(moves):
        caption = "Mean scores along each direction, and the share of tiles that score higher at its high end."
        blocks.append(Table(worded(moves), caption))
    return [Section("Directions", blocks), Section("Tiles", [Text(HOW_DRAWN), *strips])]


def between_sections(strips: Sequence[Block]) -> list[Section]:
    method = "The feature vector moves in a straight line from that of one tile to that of the other."
    return [Section("Tiles", [Text(f"{method} {HOW_DRAWN}"), *strips])]


def descent_sections(headline: str, ends: pd.DataFrame, strips: Sequence[Block], reach: float) -> list[Section]:
    method = (
        "The feature vector follows the model's gradient, taken through the generator, in steps of equal length. A "
        f"position is the length of the path in feature radii, up to {reach:g} each way. Trust a change that recurs "
        "across tiles. Where the score moves and the tile looks the same, the model is reading faint texture."
    )
    table = Table(ends, "The prediction at each end, and for the unchanged tile as drawn.")
    return [Section("Result", [Text(headline), Text(method), table]), Section("Tiles", [Text(HOW_DRAWN), *strips])]


def attention_sections(headline: str, separation: pd.DataFrame, strips: Sequence[Block]) -> list[Section]:
    method = (
        "The prediction rises from left to right while attention is held, and attention rises from bottom to top while "
        "the prediction is held. Attention is given before the softmax over a bag: a tile with 0.69 more gets twice "
        "the weight. The prediction is that for the tile alone."
    )
    caption = "Means at the edges of each grid. Drift is the change where an output was held, as a share of its range."
    table = Table(worded(separation), caption)
    return [Section("Result", [Text(headline), Text(method), table]), Section("Grids", [Text(HOW_DRAWN), *strips])]
