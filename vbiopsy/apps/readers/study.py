"""What a reader study asks, and the key to its items."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal

import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import Document, Settings
from vbiopsy.core.tables import column_key
from vbiopsy.core.tables.cells import MISSING_WORDS

ITEM, READER, READING, COMMENT = "item", "reader", "reading", "comment"
CALL, CONFIDENCE, CHOICE = "call", "confidence", "choice"
REFERENCE, SAME = "reference", "same"
PRESENCE = ("absent", "present")
MAX_OPTIONS = 12
_RESERVED = (ITEM, READER, READING, COMMENT, CALL, CONFIDENCE, CHOICE)


class Question(Settings):
    name: str
    """The column of its answers."""
    prompt: str
    options: tuple[str, ...]


SURENESS = Question(name=CONFIDENCE, prompt="How sure are you?", options=("guessing", "fairly sure", "certain"))


class Study(Document):
    FORMAT = "vbiopsy reader study"

    design: Literal["rate", "compare"]
    """An item is one image of a hidden class, or one image from each of several hidden sources."""
    questions: tuple[Question, ...]

    @property
    def features(self) -> list[Question]:
        return [question for question in self.questions if question.name not in _RESERVED]


@dataclass(frozen=True)
class Key:
    study: Study
    table: pd.DataFrame
    """`item, panel, label, group, file`, a row an image. `panel` is a letter, `reference`, or else empty."""

    @property
    def items(self) -> list[str]:
        return list(self.table[ITEM].unique())


def rating_study(classes: Sequence[str], prompt: str | None, features: Sequence[str]) -> Study:
    """The class is asked for unless there are only features, since a reader's guess of it would color those."""
    questions = [parse_feature(feature) for feature in features]
    if prompt or not features:
        call = Question(name=CALL, prompt=prompt or "Which is it?", options=_options(CALL, classes))
        questions = [call, SURENESS, *questions]
    return Study(design="rate", questions=_distinct(questions))


def comparing_study(sources: int, prompt: str | None, features: Sequence[str], *, reference: bool) -> Study:
    letters = panel_letters(sources)
    leveled = [feature for feature in features if "=" in feature]
    if leveled:
        raise InputError(f"a comparison asks which image shows more of {some_of(leveled)}; leave out the levels")
    questions = [
        Question(
            name=name, prompt=f"Which shows {'more' if sources == 2 else 'most'}: {name}?", options=(*letters, SAME)
        )
        for name in (parse_feature(feature).name for feature in features)
    ]
    if prompt or (reference and not features):
        questions.insert(
            0, Question(name=CHOICE, prompt=prompt or "Which is most like the reference?", options=letters)
        )
    if not questions:
        raise InputError("there is nothing to ask of these images; give --reference, --question or --feature")
    return Study(design="compare", questions=_distinct(questions))


def panel_letters(sources: int) -> tuple[str, ...]:
    if not 2 <= sources <= MAX_OPTIONS:
        raise InputError(f"a comparison is of 2 to {MAX_OPTIONS} sources, got {sources}; give each a subfolder")
    return tuple(ascii_uppercase[:sources])


def parse_feature(text: str) -> Question:
    """`necrosis` is absent or present; `tubules=1,2,3` has those levels, the first being the baseline."""
    name, _, levels = (" ".join(part.split()) for part in text.partition("="))
    if column_key(name) in ("", *_RESERVED):
        raise InputError(f"a feature cannot be named {name!r}, as {some_of(_RESERVED, 7)} are taken; rename it")
    options = [level.strip() for level in levels.split(",")] if levels else PRESENCE
    return Question(name=name, prompt=name, options=_options(name, options))


def _options(name: str, options: Sequence[str]) -> tuple[str, ...]:
    if not 2 <= len({option.casefold() for option in options}) == len(options) <= MAX_OPTIONS:
        raise InputError(f"{name} needs 2 to {MAX_OPTIONS} distinct answers, got {some_of(options, MAX_OPTIONS + 1)}")
    blank = [option for option in options if option.casefold() in MISSING_WORDS]
    if blank:
        raise InputError(f"the answer {blank[0]!r} of {name} would be read as no answer; use another word")
    return tuple(options)


def _distinct(questions: list[Question]) -> tuple[Question, ...]:
    if len({column_key(question.name) for question in questions}) < len(questions):
        raise InputError(f"a feature is given twice among {some_of(q.name for q in questions)}; name each once")
    return tuple(questions)
