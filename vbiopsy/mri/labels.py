"""Which of a mask's labels are the tumor."""

from collections.abc import Mapping

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.mri.words import TUMOR_WORDS, known_words, words_of

EMPTY_MASK = "the mask is empty; draw it again, or empty the cell to have the tumor segmented"


class NeedsLabel(InputError):
    """A mask that can be read once its `label` cell is filled in."""


def choose_labels(names: Mapping[int, str], label: str | None) -> list[int]:
    """The numbers that a `label` cell asks for, among a mask's numbered labels, which may have names."""
    if not names:
        raise InputError(EMPTY_MASK)
    offer = some_of((f"{number} {known_words(name)}".strip() for number, name in sorted(names.items())), 12)
    if label is None:
        if len(names) > 1:
            tumors = [number for number, name in names.items() if TUMOR_WORDS.intersection(words_of(name))]
            raise NeedsLabel(
                f"it holds several labels ({offer})",
                "say which is the tumor in a `label` column of the cohort table, "
                f"such as `{min(tumors or names)}`, or `{'+'.join(map(str, sorted(names)[:2]))}` for two together",
            )
        return list(names)
    # A name may itself hold a plus sign.
    chosen = [_named(names, label)] if _named(names, label) else [_named(names, word) for word in label.split("+")]
    if not all(chosen):
        raise InputError(
            f"`label` is {label!r}, but the mask's labels are {offer}; "
            "correct the cell, or rename the column if it means something else"
        )
    return sorted({number for numbers in chosen for number in numbers})


def _named(names: Mapping[int, str], word: str) -> list[int]:
    word = word.strip().casefold()
    by_number = [number for number in names if word in (str(number), f"{number}.0")]
    return by_number or [number for number, name in names.items() if word and word == name.strip().casefold()]
