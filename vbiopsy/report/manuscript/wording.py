"""The user's names, labels and units, matched to the columns and scores that there are."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError, naming, some_of
from vbiopsy.core.tables import find_column
from vbiopsy.report.manuscript.settings import ManuscriptSettings
from vbiopsy.stats.outcomes.coding import category_key, read_covariate

Value = TypeVar("Value")


@dataclass(frozen=True)
class Wording:
    settings: ManuscriptSettings = field(default_factory=ManuscriptSettings)
    """With each column and score in its table's own spelling."""
    failed: frozenset[str] = frozenset()
    """Scores that failed their cross-validation."""

    @classmethod
    def of(
        cls, settings: ManuscriptSettings, table: pd.DataFrame, scores: Iterable[str], failed: Collection[str] = ()
    ) -> "Wording":
        """`table` holds the facts about patients, as text. Raises for whatever names nothing."""
        of_scores = _only_names(list(scores))
        known = _only_names(list(dict.fromkeys([*table.columns, *of_scores.columns])))

        def found(setting: str, given: Mapping[str, Value], among: pd.DataFrame) -> dict[str, Value]:
            with naming(f"manuscript.{setting}"):
                return {find_column(among, name): value for name, value in given.items()}

        matched = ManuscriptSettings(
            describe=tuple(found("describe", dict.fromkeys(settings.describe), known)),
            show=tuple(found("show", dict.fromkeys(settings.show), of_scores)),
            names=found("names", settings.names, known),
            levels=found("levels", settings.levels, table),
            divide=found("divide", settings.divide, table),
            per=found("per", settings.per, table),
        )
        for name in {*matched.levels, *matched.divide, *matched.per}:
            _check_column(table[name], matched)
        if scored := [name for name in matched.describe if name not in table.columns]:
            raise InputError(
                f"manuscript.describe: {some_of(scored)} is a score, and a study describes only the columns of its "
                "cohort table; leave it out"
            )
        levels = {name: _also_by_number(table[name], labels) for name, labels in matched.levels.items()}
        wording = cls(matched.model_copy(update={"levels": levels}), frozenset(failed))
        _refuse_repeats("names", map(wording.name, known.columns))
        return wording

    def with_failed(self, failed: Collection[str]) -> "Wording":
        return replace(self, failed=frozenset(failed))

    def name(self, column: object) -> str:
        """A column that is divided says so, unless the user has named it."""
        name = str(column)
        divisor = self.settings.divide.get(name)
        return self.settings.names.get(name, f"{name} / {divisor:g}" if divisor else name)

    def score(self, score: str) -> str:
        """With a dagger if it failed its cross-validation."""
        return f"{self.name(score)} †" if score in self.failed else self.name(score)

    def scores(self, scores: Iterable[str]) -> list[str]:
        return [self.score(score) for score in scores]

    def chosen(self, ranked: pd.DataFrame, column: str, most: int) -> pd.DataFrame:
        """The rows of the scores that the user chose, in their order; or else the first ones."""
        places = ranked[column].map({score: place for place, score in enumerate(self.settings.show)}).dropna()
        return ranked.loc[places.sort_values().index] if len(places) else ranked.head(most)

    def choice_note(self, shown: Collection[str], total: int, subject: str) -> str:
        """What a caption must say where a figure has only some of the scores."""
        if len(shown) == total:
            return ""
        if set(shown) <= set(self.settings.show):
            return f" These {len(shown)} of {total} scores were chosen by name; q allows for all {total}."
        return f" These are the {len(shown)} of {total} with the smallest p, so {subject} flattered."

    def shown(self, column: pd.Series) -> pd.Series:
        """A column of floats or of categories, under its name and in its unit or with its labels."""
        name = str(column.name)
        if name in self.settings.levels:
            return _labelled(column, self.settings.levels[name]).rename(self.name(name))
        if pd.api.types.is_float_dtype(column):
            column = column / self.settings.divide.get(name, 1)
        return column.rename(self.name(name))

    def covariates(self, table: pd.DataFrame) -> pd.DataFrame:
        """Labels leave a graded number as it is, because categories would make another model."""

        def shown(column: pd.Series) -> pd.Series:
            is_graded = pd.api.types.is_float_dtype(column) and column.nunique() > 2
            if is_graded and column.name in self.settings.levels:
                return column.rename(self.name(column.name))
            return self.shown(column)

        return pd.DataFrame({self.name(name): shown(column) for name, column in table.items()}, table.index)

    @property
    def steps(self) -> dict[str, float]:
        """How many units each covariate's ratio is for, by the name that is shown."""
        return {self.name(name): step for name, step in self.settings.per.items()}


PLAIN = Wording()


def _only_names(columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(np.empty((0, len(columns))), columns=columns)  # without an array, pandas makes them one by one


def _also_by_number(cells: pd.Series, labels: Mapping[str, str]) -> dict[str, str]:
    """A cell such as `1,5`, `1.50` or `01` must keep its label once it has been read as a number."""
    by_key = {category_key(value): label for value, label in labels.items()}
    with suppress(InputError):  # reported where the column is used
        read = cells if pd.api.types.is_float_dtype(cells) else read_covariate(cells, False)
        named = cells.map(category_key, na_action="ignore").map(by_key).dropna()
        by_key |= {category_key(read[patient]): label for patient, label in named.items()}
    return by_key


def _labelled(column: pd.Series, labels: Mapping[str, str]) -> pd.Series:
    """Categories in the order of the labels, and then the other values."""
    by_key = {category_key(value): label for value, label in labels.items()}
    cells = column.dropna().map(lambda cell: by_key.get(category_key(cell), level_text(cell)))
    order = [label for label in dict.fromkeys(by_key.values()) if label in set(cells)]
    kind = pd.CategoricalDtype([*order, *sorted(set(cells) - set(order))], ordered=True)
    return cells.reindex(column.index).astype(kind)


def level_text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _check_column(cells: pd.Series, settings: ManuscriptSettings) -> None:
    name = str(cells.name)
    values = {category_key(cell): level_text(cell) for cell in cells.dropna().unique()}
    labels = {category_key(value): label for value, label in settings.levels.get(name, {}).items()}
    # The scanners have no values until `run` has read the images.
    if values and (unknown := [value for value in labels if value not in values]):
        raise InputError(
            f"manuscript.levels: '{name}' has no value {some_of(unknown)}, only {some_of(values.values(), 10)}; "
            "check the spelling"
        )
    if labels:
        _refuse_repeats("levels", (values | labels).values())
    if name in settings.divide | settings.per and (labels or not _holds_numbers(cells)):
        raise InputError(f"'{name}' holds categories, which have no unit; take it out of --divide and --per")


def _holds_numbers(cells: pd.Series) -> bool:
    try:
        return pd.api.types.is_float_dtype(cells) or pd.api.types.is_float_dtype(read_covariate(cells, False))
    except InputError:  # numbers with a stray cell, which is reported where they are read
        return True


def _refuse_repeats(setting: str, texts: Iterable[str]) -> None:
    if repeated := [text for text, count in Counter(texts).items() if count > 1]:
        raise InputError(f"manuscript.{setting}: two things would be called {some_of(repeated)}; give each its own")
