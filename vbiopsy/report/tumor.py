"""The section in which a reader checks the tiles that were chosen as tumor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from vbiopsy.histology.tiles import read_tile
from vbiopsy.report.page import Card, Cards, Picture, Section, Text
from vbiopsy.report.words import counted

PICTURE_PX = 288
"""As a large picture, which is three times as wide as its card's usual one."""
MOST_IN_FULL_SIZE, MOST_PICTURES = 60, 400
"""A report must stay small enough to mail."""


@dataclass(frozen=True)
class ShownChoice:
    title: str
    summary: str
    outline: str | None
    """Its file in the results folder; None where no tumor was found."""
    thumbnail: str | None

    @property
    def files(self) -> list[str]:
        return [name for name in (self.outline, self.thumbnail) if name]


def tumor_methods(chooser: str, threshold: float) -> str:
    return (
        "Where histology had no outline, the tumor's tiles were model-labelled: "
        f"a tile counted if {chooser} was above {threshold:g}."
    )


def sampling_methods(slides: Sequence[tuple[int, int]], tolerance: float) -> str:
    """Each slide is given as the number of its tumor's tiles that were embedded, and the number of all."""
    if not slides:
        return ""
    embedded, total = (round(median(counts)) for counts in zip(*slides, strict=True))
    return (
        f"On {counted(len(slides), 'slide')}, the tumor's mean features were estimated from a seeded, spatially "
        f"balanced sample of tiles (a median of {embedded:,} of {total:,}), weighted by regression to the color and "
        f"texture of all. Each sample grew until its standard error was under {100 * tolerance:g}% of the mean "
        "distance between tiles of different breast cancers (TCGA-BRCA)."
    )


def tumor_sections(choices: Sequence[ShownChoice], folder: Path) -> list[Section]:
    """One card a slide, those without tumor first. There is no section if nothing was chosen."""
    if not choices:
        return []
    text = (
        "Where roi is auto, a score of each tile chose the tumor. Chosen tiles are in full color within a blue line, "
        "and the rest is faded. The choice is model-labelled, and can take normal glands for tumor, so look at each. "
        "The folder thumbnails holds the pictures in full size. The folder annotations holds the outlines, which "
        "QuPath opens; a corrected copy serves as roi. Where the counts are from a sample, the outline is an estimate."
    )
    most_px = 2 * PICTURE_PX if len(choices) <= MOST_IN_FULL_SIZE else PICTURE_PX
    cards: list[Card] = []
    for choice in sorted(choices, key=lambda choice: choice.outline is not None):
        pictures = []
        if choice.thumbnail and len(cards) < MOST_PICTURES:
            picture = Picture.of(read_tile(folder / choice.thumbnail), "Tiles chosen as tumor", most_px)
            pictures.append(replace(picture, large=True))
        warning = "" if choice.outline else "No tumor was found, so this slide is left out."
        cards.append(Card(choice.title, pictures, [f"{choice.summary}."], warning))
    return [Section("Tumor on the slides", [Text(text), Cards(cards, PICTURE_PX // 3, shown=6)])]
