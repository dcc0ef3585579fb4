"""How a segmenter's training went, and how it does on held-out studies."""

from collections.abc import Mapping, Sequence

import pandas as pd

from vbiopsy.report.page import Plot, Section, Table, Text
from vbiopsy.report.plots import draw_loss
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled


def accuracy_summary(trials: pd.DataFrame) -> pd.DataFrame:
    """One row for each group of held-out studies."""
    columns = {
        "studies": ("dice", "size"),
        "took the tumor": ("took_tumor", "sum"),
        "under 1 mL": ("small", "sum"),
        "took those": ("took_small", "sum"),
        "no mask": ("hd95_mm", lambda distances: int(distances.isna().sum())),
        "mean Dice": ("dice", "mean"),
        "median Dice": ("dice", "median"),
        "median HD95 (mm)": ("hd95_mm", "median"),
    }
    small = trials["true_volume_mm3"] < 1000
    trials = trials.assign(small=small, took_small=small & trials["took_tumor"])
    return trials.groupby("group", sort=False).agg(**columns).reset_index()


def withholding_summary(trials: pd.DataFrame) -> pd.DataFrame:
    """How well the doubts tell masks that missed the tumor from those that took it."""
    masks = trials.dropna(subset="hd95_mm")
    kinds = masks["took_tumor"].map({True: "took the tumor", False: "missed it"}).rename("mask")
    withheld = (masks["message"] != "").groupby([masks["group"], kinds], sort=False)
    return withheld.agg(masks="size", withheld="sum").reset_index()


@styled()
def training_section(description: str, losses: Mapping[str, Sequence[float]], trials: pd.DataFrame) -> Section:
    """`losses` are by the name of each network that was trained."""
    figure, (*curves, scatter) = new_figure(PAGE_WIDTH_IN, 3.0, ncols=len(losses) + 1)
    for curve, (network, own) in zip(curves, losses.items(), strict=True):
        draw_loss(curve, pd.Series(own, index=range(1, len(own) + 1)), f"Loss: {network}", "Step")
    for group, rows in trials.groupby("group", sort=False):
        scatter.scatter(rows["true_volume_mm3"], rows["dice"], s=14, label=group, clip_on=False)
    scatter.set(title="Held out", xlabel="True volume (mm³)", ylabel="Dice", xscale="log", ylim=(0, 1))
    scatter.xaxis.set(major_formatter="{x:,.0f}", minor_formatter="")
    scatter.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2))
    method = (
        f"{description}. The weights are those of the last step, so the held-out studies chose nothing. They were "
        "segmented with no box or side. A mask took the tumor if at least half of it lies in the true one; a study "
        "with no mask counts as Dice 0 and has no HD95."
    )
    return Section(
        "Accuracy",
        [
            Text(method),
            Table(accuracy_summary(trials), "Held-out accuracy."),
            Table(withholding_summary(trials), "The masks that a doubt would withhold until a person has looked."),
            Plot.of(
                figure, "The loss by step (if many, with their running mean), and the Dice of each held-out study."
            ),
            Table(trials.drop(columns="group").sort_values("dice"), "Each held-out study, the worst first.", shown=8),
        ],
    )
