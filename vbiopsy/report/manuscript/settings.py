"""How a report and its figures name and show things."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import ConfigDict, Field, PositiveFloat

from vbiopsy.core.errors import InputError
from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings


def _typed_names(typed: Sequence[str]) -> dict[str, str]:
    return dict(_split(text, "=", "--name", "age=Age (years)") for text in typed)


def _typed_levels(typed: Sequence[str]) -> dict[str, dict[str, str]]:
    levels: dict[str, dict[str, str]] = {}
    for text in typed:
        column, rest = _split(text, "=", "--level", "er=1:Positive")
        value, label = _split(rest, ":", "--level", "er=1:Positive")
        levels.setdefault(column, {})[value] = label
    return levels


def _split(text: str, mark: str, flag: str, example: str) -> tuple[str, str]:
    before, _, after = (part.strip() for part in text.partition(mark))
    if not before or not after:
        raise InputError(f"{flag} got {text!r}; write it as in {flag} '{example}'")
    return before, after


class ManuscriptSettings(Settings):
    """The rows, names and units of tables and figures. They change no fitted model."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    describe: Annotated[tuple[str, ...], Option("COLUMN")] = ()
    """The rows of the table of patients. If empty, they are the covariates and well-known columns such as age."""
    show: Annotated[tuple[str, ...], Option("SCORE")] = ()
    """The scores in forest plots and on patients' cards. If empty, they are those with the smallest p."""
    names: Annotated[dict[str, str], Option("COLUMN=TEXT", flags=("--name",), parse=_typed_names)] = Field(default={})
    """What to call a column or a score: 'age=Age (years)', or {age: Age (years)} in YAML."""
    levels: Annotated[
        dict[str, dict[str, str]], Option("COLUMN=VALUE:TEXT", flags=("--level",), parse=_typed_levels)
    ] = Field(default={})
    """What to call a value: er=0:Negative, or {er: {0: Negative}} in YAML. The first is the reference of the ratios."""
    divide: Annotated[dict[str, PositiveFloat], Option("COLUMN=NUMBER")] = Field(default={})
    """Show a column in a larger unit: tumor_volume_mm3=1000 turns mm³ into mL."""
    per: Annotated[dict[str, PositiveFloat], Option("COLUMN=NUMBER")] = Field(default={})
    """Give a covariate's ratio for this many units: age=10 gives it per 10 years."""
