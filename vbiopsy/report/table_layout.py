"""How much room a table needs. Where it has less, the page lists each row's cells in place of clipping them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

WIDTHS_PX = (340, 440, 560, 690, 800, 950, 9999)
"""The page has a rule for each. The second to last is just under its widest, and 690 just under a sheet of paper."""
_LETTER_PX, _DIGIT_PX, _PADDING_PX = 8.0, 7.4, 14
_LONGEST_WHOLE_WORD = 16
_INTERVAL = re.compile(r"(?<=\d) to (?=[−+]?\d[\d.,e−+]*%?\))")


@dataclass(frozen=True)
class Column:
    name: str
    is_numeric: bool
    breaks_words: bool
    """It holds words too long to be kept whole, as the names of scores and files are."""
    least_px: float

    @classmethod
    def of(cls, values: pd.Series, cells: list[str]) -> "Column":
        name = str(values.name)
        is_numeric = pd.api.types.is_numeric_dtype(values.dtype) and values.dtype != np.bool_
        words = {word for text in (name, *cells) for word in text.split(" ")}
        breaks_words = any(len(word) > _LONGEST_WHOLE_WORD and "\N{NO-BREAK SPACE}" not in word for word in words)
        widest_px = _LONGEST_WHOLE_WORD * _LETTER_PX if breaks_words else max(map(_width_px, words))
        return cls(name, is_numeric, breaks_words, widest_px + _PADDING_PX)


@dataclass(frozen=True)
class Layout:
    columns: list[Column]
    rows: list[list[str]]

    @classmethod
    def of(cls, frame: pd.DataFrame, rows: list[list[str]]) -> "Layout":
        rows = [[_INTERVAL.sub("\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}", cell) for cell in row] for row in rows]
        columns = [Column.of(values, [row[place] for row in rows]) for place, (_, values) in enumerate(frame.items())]
        return cls(columns, rows)

    @property
    def least_px(self) -> int:
        needed = sum(column.least_px for column in self.columns)
        return next((width for width in WIDTHS_PX if needed <= width), WIDTHS_PX[-1])


def _width_px(word: str) -> float:
    return len(word) * (_LETTER_PX if word[:1].isalpha() else _DIGIT_PX)
