"""Finding the score, class or radiomic feature that a user named."""

from collections.abc import Sequence
from difflib import get_close_matches

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key

_MOST_LISTED = 12


def position_of(name: str, names: Sequence[str], what: str) -> int:
    """Whatever the letter case, spacing or punctuation, unless that leaves a doubt."""
    if name in names:
        return names.index(name)
    alike = [position for position, known in enumerate(names) if column_key(known) == column_key(name)]
    if len(alike) == 1:
        return alike[0]
    nearest = get_close_matches(name, names, 3) if len(names) > _MOST_LISTED else []
    hint = f"the nearest are {some_of(nearest)}" if nearest else some_of(names, _MOST_LISTED) or "there are none"
    raise InputError(f"{name!r} is not one of the {what} ({hint}); check the spelling")
