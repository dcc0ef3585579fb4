"""What each score stands for, and how well it followed its label when it was made."""

from collections.abc import Iterable

import pandas as pd

from vbiopsy.encoder.settings import FAILED_NOTE
from vbiopsy.report.accuracy import interval_column
from vbiopsy.report.manuscript.wording import PLAIN, Wording
from vbiopsy.report.page import Block, Section, Table, Text


def meanings_section(scores: pd.DataFrame, wording: Wording = PLAIN) -> Section:
    """From a table like score_meanings.csv."""
    shown = scores.filter(["score", "tissue", "meaning", "higher_means"]).rename(
        columns={"higher_means": "higher means"}
    )
    shown["score"] = wording.scores(shown["score"])
    text = "A score is a model's reading of H&E features, and no measurement of the patient."
    if "r" in scores:
        shown["patients"] = scores["n"].astype("Int64")
        shown["held-out r (95% CI)"] = interval_column(scores, "r", "ci")
        text += (
            " Its r is the correlation with the measured value in patients whom the scorer had not seen. It is for real"
            " tissue, so a virtual biopsy will reach less. Where scores were chosen by it, r is flattered."
        )
    if "r_by_site" in scores:
        shown["with hospitals held out"] = interval_column(scores, "r_by_site", "site_ci")
        text += " A score whose r falls when hospitals are held out partly reads the hospital's stain."
    blocks: list[Block] = [Text(text), Table(shown, "Each score's direction, and any evidence for it.", shown=10)]
    return Section("What the scores mean", blocks)


def failed_note(texts: Iterable[str]) -> list[Text]:
    """What the dagger means, if any of these has one."""
    return [Text(FAILED_NOTE)] if any("†" in text for text in texts) else []
