"""What the cells of a clinical column mean: missing, a number, a category, an event."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import numbers
from vbiopsy.core.tables.cells import possible_marks

_YES = (
    "1", "true", "t", "yes", "y", "positive", "pos", "event", "dead", "died", "death", "deceased",
    "recurred", "recurrence", "relapse", "relapsed", "progressed", "progression", "recurred/progressed",
    "pcr", "complete response", "responder",
)  # fmt: skip
_NO = (
    "0", "false", "f", "no", "n", "negative", "neg", "no event", "censored", "alive", "living",
    "no recurrence", "no relapse", "no progression", "diseasefree", "disease free",
    "non pcr", "no pcr", "rd", "residual disease", "non responder", "nonresponder",
)  # fmt: skip
_WORDS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_DEATH = {"dead", "died", "death", "deceased"}
_BARE_ANSWERS = {"1", "true", "t", "yes", "y", "0", "false", "f", "no", "n"}
# In a column of this name, 1 or yes may well mean that nothing happened.
_REVERSED_NAME = re.compile(r"(?<![a-z])(cens(or(ed|ing|ship)?)?|cnsr|alive|survived|living|free)(?![a-z])")


@dataclass(frozen=True)
class Events:
    happened: pd.Series
    """1, 0 or NaN."""
    coding: str
    """How the cells were read, for the report."""


def category_key(cell: object) -> str:
    """One spelling for `Dead` and ` dead`, and for `1` and `1.0`."""
    text = " ".join(str(cell).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def without_missing(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """Blank the column's own codes for missing. The table reader has already blanked the usual words."""
    return column.where(~column.map(category_key).isin([category_key(code) for code in codes]))


def holds_numbers(column: pd.Series) -> bool:
    """Mostly numbers: a stray word among them is then an error, and does not turn every number into a category."""
    cells = column.dropna()
    return 2 * sum(bool(possible_marks(str(cell))) for cell in cells) >= len(cells)


def read_numbers(column: pd.Series, other_remedy: str = "") -> pd.Series:
    try:
        return numbers(column)
    except InputError as error:
        raise InputError(
            f"{error}. If that value means missing, give --missing '{column.name}=VALUE' "
            f"(survival.missing_values){other_remedy}"
        ) from error


def read_categories(column: pd.Series) -> pd.Series:
    """Each cell in the first spelling of its category."""
    cells = column.dropna()
    return cells.groupby(cells.map(category_key)).transform("first").reindex(column.index)


def read_events(column: pd.Series, positive: Sequence[str], option: str) -> Events:
    """`positive` holds the values that the user says mean the event; `option` is how the user can say so."""
    cells = read_categories(column).dropna()
    values = sorted(cells.unique(), key=str)
    if positive:
        if absent := [value for value in positive if category_key(value) not in map(category_key, values)]:
            raise InputError(
                f"column '{column.name}' never holds {some_of(absent)}, only {some_of(values, 10)}; correct {option}"
            )
        meaning = {value: category_key(value) in map(category_key, positive) for value in values}
    else:
        meaning = _usual_meaning(str(column.name), values, option)
    yes, no = (
        some_of([value for value in values if meaning[value] is side], 10) or "no value" for side in (True, False)
    )
    return Events(cells.map(meaning).astype(float).reindex(column.index), f"{yes} for the event; {no} for none")


def _usual_meaning(name: str, values: list[str], option: str) -> dict[str, bool]:
    words = {value: _word(value) for value in values}
    found = set(words.values())
    remedy = f"name each value that means the event with {option}, and the rest will mean no event"
    if not found <= set(_WORDS):
        raise InputError(f"column '{name}' holds {some_of(values, 10)}, which is ambiguous as an outcome; {remedy}")
    if _REVERSED_NAME.search(name.casefold()) and found & _BARE_ANSWERS:
        raise InputError(
            f"column '{name}' holds {some_of(values, 10)}, and by its name either could mean the event; {remedy}"
        )
    # Where both recurrence and death are listed, only the user knows which endpoint is meant.
    if found & _DEATH and found & set(_YES) - _DEATH - _BARE_ANSWERS:
        raise InputError(f"column '{name}' holds several kinds of event ({some_of(values, 10)}); {remedy}")
    return {value: _WORDS[word] for value, word in words.items()}


def _word(value: str) -> str:
    code = re.sub(r"^([01]):.+", r"\1", category_key(value))  # cBioPortal writes 1:DECEASED and 0:LIVING
    return re.sub(r"(?<=[a-z])[-_](?=[a-z])", " ", code)
