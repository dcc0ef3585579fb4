"""Which option a reader meant by what they typed."""

import re

import pandas as pd

from vbiopsy.apps.readers.study import PRESENCE, SAME, SURENESS, Question
from vbiopsy.core.tables import column_key

TICKS = frozenset({"x", "✓", "✔", "☑"})
DASHES = frozenset({"-", "–", "—", "−"})
_NO = ("absent", "absence", "no", "n", "0", "false", "negative", "neg", "none")
_YES = ("present", "presence", "yes", "y", "1", "true", "positive", "pos", "+", *TICKS)
_PRESENCE_WORDS = dict.fromkeys(_NO, PRESENCE[0]) | dict.fromkeys(_YES, PRESENCE[1])
_SAME_WORDS = dict.fromkeys(("equal", "=", "neither", "none", "no difference", "both"), SAME)
_SURENESS_WORDS = dict(zip(("1", "2", "3", "low", "medium", "high"), SURENESS.options * 2, strict=True))


def plain(cell: str) -> str:
    """One spelling for `Benign` and `benign.`, and for `2`, `2.0` and `2,0`."""
    text = " ".join(cell.casefold().split()).removesuffix(".")
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def means_presence(cell: str) -> bool:
    return plain(cell) in _PRESENCE_WORDS


def meant_option(cell: str, question: Question) -> str:
    """The option itself, a usual word for it, or the start of only that one. Empty if the cell is none of these."""
    text = re.sub(r"^(image|panel) (?=[a-z]$)", "", plain(cell))
    meanings = _synonyms(question) | {plain(option): option for option in question.options}
    if text in meanings:
        return meanings[text]
    if not text[:1].isalpha() or text in _PRESENCE_WORDS:  # "no" is not short for "normal"
        return ""
    # Signs and question marks carry meaning, as in "ER+" and "benign?", so only spaces and hyphens are passed over.
    squeezed = re.sub(r"(?<=\w)[ _-](?=\w)", "", text)
    begun = [option for option in question.options if column_key(option).startswith(squeezed)]
    return begun[0] if len(begun) == 1 else ""


def with_marks_read(cells: pd.Series, as_saved: pd.Series) -> pd.Series:
    """For a feature that is absent or present: among ticks an empty cell means absent, and so does a dash among +."""
    marks = set(cells.dropna().map(plain))
    if marks and marks <= TICKS:
        return cells.mask(as_saved.isin(["", *DASHES]), PRESENCE[0])
    return cells.mask(as_saved.str.lstrip("'").isin(DASHES), PRESENCE[0]) if "+" in marks else cells


def _synonyms(question: Question) -> dict[str, str]:
    if question.options == PRESENCE:
        return _PRESENCE_WORDS
    if question == SURENESS:
        return _SURENESS_WORDS
    return _SAME_WORDS if SAME in question.options else {}
