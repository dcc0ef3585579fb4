"""Where each row of an index came from, its labels, and the rows that a filter allows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.manifest import Sources
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import find_column

MOST_CHOICES = 50

Filter = Mapping[str, str | Iterable[str]]
"""Allowed values by column. Every column must match; a name that ends in `!` must not."""


@dataclass(frozen=True)
class Source:
    """A slide or an image."""

    name: str
    slide: str
    patient: str
    n_tiles: int = 1
    synthetic: bool = False
    content: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)


class Catalog:
    def __init__(self, sources: Sources, labels: Mapping[str, list[str]]) -> None:
        self.sources, self.labels = sources, labels
        self.source_of_row = np.repeat(np.arange(len(sources.name)), sources.n_tiles)
        self.table = pd.DataFrame({"name": sources.name, "slide": sources.slide, "patient": sources.patient, **labels})
        self._coded: dict[str, tuple[np.ndarray, pd.Index]] = {}

    @classmethod
    def of(cls, sources: Iterable[Source]) -> "Catalog":
        sources = list(sources)
        columns = {name: [getattr(source, name) for source in sources] for name in Sources.model_fields}
        names = dict.fromkeys(name for source in sources for name in source.labels)
        return cls(Sources(**columns), {name: [source.labels.get(name, "") for source in sources] for name in names})

    def source(self, position: int) -> Source:
        labels = {name: values[position] for name, values in self.labels.items() if values[position]}
        return Source(**{name: column[position] for name, column in self.sources}, labels=labels)

    def values(self, column: str) -> np.ndarray:
        """Each row's text in a column."""
        return self.table[find_column(self.table, column)].to_numpy()[self.source_of_row]

    def codes(self, column: str) -> np.ndarray:
        """A number for each row, the same where the column's text is."""
        return self._code(column)[0]

    @cached_property
    def owners(self) -> np.ndarray:
        """A number for each row's patient or, where that is unknown, for its slide."""
        return np.where(self.values("patient") == "", -1 - self.codes("slide"), self.codes("patient"))

    @cached_property
    def choices(self) -> dict[str, tuple[str, ...]]:
        """The values of the labels that are classes, not measurements or identifiers."""
        named = {name: values for name, values in self.labels.items() if values != self.sources.patient}
        found = {name: tuple(sorted(set(values) - {""})) for name, values in named.items()}
        return {name: values for name, values in found.items() if 1 < len(values) <= MOST_CHOICES}

    def allowed(self, where: Filter | None) -> np.ndarray:
        rows = np.ones(len(self.source_of_row), bool)
        for column, wanted in (where or {}).items():
            codes, values = self._code(column.removesuffix("!"))
            texts = {text.casefold(): text for text in ([wanted] if isinstance(wanted, str) else map(str, wanted))}
            known = values.str.casefold()
            absent = [text for key, text in texts.items() if key not in known]
            if absent:
                raise InputError(
                    f"no tile of the index has the {column.removesuffix('!')} {absent[0]!r} "
                    f"(it has {some_of(filter(None, values), 10)}); check the filter"
                )
            rows &= (known.isin(texts) != column.endswith("!"))[codes]
        return rows

    def _code(self, column: str) -> tuple[np.ndarray, pd.Index]:
        if column not in self._coded:
            codes, values = pd.factorize(self.table[find_column(self.table, column)])
            self._coded[column] = codes[self.source_of_row], values
        return self._coded[column]
