"""Which of two classes is the high one: what a score of that name should be the probability of."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[^\W_]+")
_LOW = frozenset(
    "l low lo n no non not none neg negative absent false normal benign wt wild wildtype mss msil pmmr mmrp "  # noqa: SIM905
    "proficient stable unamplified nonamplified unmutated".split()
)
_HIGH = frozenset(
    "h high hi y yes pos positive present true abnormal cancer tumor tumour malignant carcinoma mut mutant "  # noqa: SIM905
    "mutated amplified msi msih msimut dmmr mmrd deficient unstable".split()
)


def leaning(label: str) -> int:
    """-1 for a label that plainly means low or absent, such as `L` or `ER-`; 1 for the opposite; else 0."""
    text = label.strip().casefold()
    words = set(_WORD.findall(text))
    if words & _LOW or text.endswith(("-", "−", "–", "(-)")):
        return -1
    return 1 if words & _HIGH or text.endswith(("+", "(+)")) else 0


def positive_last(labels: Iterable[str], name: str = "") -> list[str]:
    """The distinct labels, ending with the one that `name` says, or else with the highest; ties by alphabet."""
    return sorted(set(labels), key=lambda label: (_is_named(label, name), leaning(label), label.casefold(), label))


def high_class(labels: Iterable[str]) -> str | None:
    """The one label that plainly means more than all the others, as `ER+` does or 1 beside 0; None if none does."""
    leanings = {label: leaning(label) for label in labels}
    if set(leanings) == {"0", "1"}:
        return "1"
    highest = [label for label, value in leanings.items() if value == max(leanings.values())]
    return highest[0] if len(highest) == 1 else None


def is_reversed(name: str, first: str, second: str) -> bool:
    """Whether the probability of `second` would plainly mean less of what `name` says."""
    if _is_named(first, name) or _is_named(second, name):
        return not _is_named(second, name)
    return leaning(first) > 0 > leaning(second)


def _is_named(label: str, name: str) -> bool:
    """As `triple negative` is by `is_triple_negative`. A sign makes a label more than the name."""
    words, of_name = (" ".join(_WORD.findall(text.casefold())) for text in (label, name))
    return len(words) > 2 and label.strip()[-1].isalnum() and f" {of_name}".endswith(f" {words}")
