"""Real tiles beside the tiles drawn from their features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vbiopsy.gan.fidelity import unrelated_l1
from vbiopsy.report.page import Block, Card, Cards, Picture, Section, Text

MOST_CARDS = 400


@dataclass(frozen=True)
class RedrawnError:
    """Mean absolute differences of features."""

    redrawn: float
    unrelated: float | None
    """Between two different real tiles of the input."""

    @classmethod
    def of(cls, errors: np.ndarray, features: np.ndarray) -> "RedrawnError":
        unrelated = unrelated_l1(features)
        return cls(float(errors.mean()), None if np.isnan(unrelated) else unrelated)

    def __str__(self) -> str:
        text = f"The mean feature L1 between a real tile and its redrawing is {self.redrawn:.3g}"
        if self.unrelated is None:
            return f"{text}."
        return f"{text}, which is {self.redrawn / self.unrelated:.2f} of that between two of the real tiles."


def redrawn_card(name: str, real: np.ndarray | None, drawn: np.ndarray, error: float) -> Card:
    pictures = [*([] if real is None else [Picture.of(real, "real")]), Picture.of(drawn, "synthetic")]
    return Card(name, pictures, [] if np.isnan(error) else [f"feature L1 {error:.3g}"])


def redrawn_section(cards: Sequence[Card], n_tiles: int, error: RedrawnError | None) -> Section:
    blocks: list[Block] = [
        Text(
            "Each synthetic tile was drawn from a feature vector alone. At best it shows tissue of the same "
            "character as its source, never the same cells in the same places."
        )
    ]
    if error:
        blocks.append(Text(str(error)))
    if n_tiles > len(cards):
        blocks.append(Text(f"The first {len(cards)} of {n_tiles} are shown; the folder tiles holds all."))
    return Section("Tiles", [*blocks, Cards(cards, picture_px=128, shown=48)])
