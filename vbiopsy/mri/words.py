"""Free text in headers. Anyone may have typed a name into it, so only words from a fixed list are ever shown."""

import re

TUMOR_WORDS = frozenset({"tumor", "tumour", "lesion", "mass", "cancer", "ftv", "gtv"})
_SHOWN = TUMOR_WORDS.union(
    """
    pre post pass delayed dyn dynamic dce multiphase vibrant thrive vibe twist disco ultrafast test moco
    t1 t2 fs nonfs fat water dixon sub mip
    nme node voi roi ctv ptv necrosis cyst clip breast tissue skin body heart lung left right
    """.split()  # noqa: SIM905
)


def words_of(text: str) -> list[str]:
    return re.findall(r"(?<![a-z])t[12]|[a-z]+|\d+", text.lower())


def known_words(text: str) -> str:
    """The harmless words of a description, in quotes, or nothing."""
    shown = " ".join(word for word in words_of(text) if word in _SHOWN)
    return f"'{shown}'" if shown else ""
