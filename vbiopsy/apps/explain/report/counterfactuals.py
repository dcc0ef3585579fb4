"""The pages of the mapper, its patch groups and Grad-CAM."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.counterfactuals.groups import Achieved
from vbiopsy.report.page import Block, Section, Table, Text
from vbiopsy.report.plots import loss_plot
from vbiopsy.report.words import MISSING, counted, interval_cell, worded

GROUP_CAPTION = (
    "The real tile, the generator's redrawing of it (0%) and the edit in steps. Below, in red, the evidence for the "
    "call that the edit removes, on the scale of the first step."
)
CAM_CAPTION = "Red is evidence for a high score. Below, the score as places are hidden in the order of the map."
_TITLES = {"classifier": "Classifier loss", "lpips": "LPIPS", "cycle": "Cycle loss", "flipped": "Share flipped"}


def achieved_headline(score: str, achieved: Achieved) -> str:
    moved = f"Of {counted(achieved.tiles, 'edit')}, {achieved.moved.value:.0%} moved {score} the intended way"
    flipped = f"{achieved.flipped.value:.0%} flipped the call"
    others = achieved.tiles - achieved.already_there
    if not others:
        parts = [f"{moved}. All began on that side, so none could flip the call."]
    elif achieved.already_there:
        parts = [f"{moved}. Of the {others} that began on the other side, {flipped}."]
    else:
        parts = [f"{moved} and {flipped}."]
    if not np.isnan(achieved.judge_moved.value):
        parts.append(f"The independent model moved the intended way in {achieved.judge_moved.value:.0%}.")
    parts.append(
        f"Low-attention regions changed {achieved.change_ratio.value:.2f} times as much as high-attention ones."
    )
    return " ".join(parts)


def achieved_table(rows: Mapping[str, Achieved]) -> Table:
    table = pd.DataFrame(
        [
            (name, row.tiles, *map(interval_cell, (row.moved, row.flipped, row.judge_moved, row.change_ratio)))
            for name, row in rows.items()
        ],
        columns=["edit", "tiles", "score moved", "call flipped", "independent model moved", "change, low over high"],
    )
    caption = (
        "Shares of tiles that went the intended way, and the mean change of pixels in the third of a tile with the "
        "least attention over that in the third with the most. Flips are counted among the tiles that began on the "
        "other side. The 95% intervals take tiles to be independent."
    )
    return Table(table.loc[:, (table != MISSING).any()], caption)


def groups_sections(
    headline: str, achieved: Mapping[str, Achieved], summary: pd.DataFrame, groups: Sequence[Block]
) -> list[Section]:
    blocks: list[Block] = [Text(headline), achieved_table(achieved)]
    if "judge_moved" not in summary:
        blocks.append(Text("An edit can fool one model without showing its class. To check, give another as --judge."))
    each = Table(worded(summary), "Changes are in gray levels of 255.")
    return [Section("Summary", blocks), Section("Patch groups", groups), Section("Each tile", [each])]


def training_sections(headline: str, history: pd.DataFrame, groups: Sequence[Block]) -> list[Section]:
    curves = {title: history[name] for name, title in _TITLES.items()}
    note = Text("These tiles were kept out of training. They are edited whole, without CAM-blending.")
    training = Section("Training", [Text(headline), loss_plot(curves, "Step", "LPIPS is 1 between unrelated tiles.")])
    return [training, Section("Patch groups", [note, *groups])]


def cam_sections(headline: str, summary: pd.DataFrame, maps: Sequence[Block]) -> list[Section]:
    caption = "The score of the whole tile, and its mean over the steps that hide up to half of it."
    table = Table(worded(summary), caption)
    return [Section("Summary", [Text(headline), table]), Section("Heat maps", maps)]
