"""Identifiers that a spreadsheet has taken for numbers."""

import re

_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:[.,]0+)?")


def whole_number(name: str) -> str | None:
    """`7` for `7`, `007` and `7.0`, which is what spreadsheets and pandas make of one another."""
    number = _WHOLE_NUMBER.fullmatch(name)
    return number[1] if number else None
