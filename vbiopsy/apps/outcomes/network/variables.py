"""The network's variables, and the cutting of numbers into states."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import Settings

MAX_VARIABLES, MAX_STATES = 20, 12
UNKNOWN = -1


class Variable(Settings):
    name: str
    states: tuple[str, ...]
    cuts: tuple[float, ...] | None = None
    """Between the states of a number. Empty for categories."""

    @classmethod
    def cut_at(cls, name: str, cuts: Sequence[float] | np.ndarray) -> "Variable":
        ordered = sorted({float(cut) for cut in cuts})
        digits = next(n for n in range(4, 18) if len({f"{cut:.{n}g}" for cut in ordered}) == len(ordered))
        texts = [f"{float(f'{cut:.{digits}g}'):.{max(digits, 9)}g}" for cut in ordered]
        middle = (f"{low} to {high}" for low, high in pairwise(texts))
        states = (f"≤ {texts[0]}", *middle, f"> {texts[-1]}") if texts else ("any",)
        return cls(name=name, states=states, cuts=tuple(ordered))

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Each value's state, or UNKNOWN. The values of categories are their positions."""
        states = values if self.cuts is None else np.searchsorted(self.cuts, values)
        return np.where(np.isnan(values), UNKNOWN, states).astype(int)


@dataclass(frozen=True)
class Observations:
    """The last variable is the outcome, whose second state is the event."""

    variables: tuple[Variable, ...]
    """A number that is still to be cut has no states."""
    values: np.ndarray
    """[patients, variables]: a number or a category's position; NaN where unknown."""

    @classmethod
    def of(cls, table: pd.DataFrame, settings: NetworkSettings) -> "Observations":
        """From columns of floats, and categorical ones."""
        if table.shape[1] > MAX_VARIABLES:
            raise InputError(f"{table.shape[1]} variables are over the limit of {MAX_VARIABLES}; choose fewer")
        variables = []
        columns = []
        for name, column in zip(map(str, table.columns), (table[name] for name in table), strict=True):
            if column.nunique() < 2:
                raise InputError(f"'{name}' has fewer than two different values among the patients; leave it out")
            if not isinstance(column.dtype, pd.CategoricalDtype):
                cuts = settings.cuts.get(name)
                variables.append(Variable.cut_at(name, cuts) if cuts else Variable(name=name, states=()))
                columns.append(column.to_numpy(float))
            elif name in settings.cuts:
                raise InputError(f"'{name}' holds categories ({some_of(column.cat.categories)}), and cannot be cut")
            else:
                variables.append(Variable(name=name, states=tuple(map(str, column.cat.categories))))
                columns.append(np.where(column.isna(), np.nan, column.cat.codes))
            states = variables[-1].states
            if len(states) > MAX_STATES:
                raise InputError(
                    f"'{name}' has {len(states)} states ({some_of(states)}), over the limit of {MAX_STATES}; merge some"
                )
        return cls(tuple(variables), np.column_stack(columns))

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def event(self) -> np.ndarray:
        return self.values[:, -1] == 1

    def rows(self, chosen: np.ndarray) -> "Observations":
        return Observations(self.variables, self.values[chosen])

    def columns(self, chosen: Sequence[int]) -> "Observations":
        return Observations(tuple(self.variables[column] for column in chosen), self.values[:, chosen])

    def discretized(self, bins: int) -> tuple[Variable, ...]:
        """Numbers are cut at these patients' quantiles, whatever their outcomes."""
        return tuple(
            variable if variable.states else Variable.cut_at(variable.name, _quantiles(column, bins))
            for variable, column in zip(self.variables, self.values.T, strict=True)
        )


def encode(variables: Sequence[Variable], values: np.ndarray) -> np.ndarray:
    return np.column_stack([variable.codes(column) for variable, column in zip(variables, values.T, strict=True)])


def _quantiles(values: np.ndarray, bins: int) -> np.ndarray:
    known = np.sort(values[~np.isnan(values)])
    if not len(known) or known[0] == known[-1]:
        return known[:0]
    # A cut at the largest value, where most patients have it, would leave nobody above.
    return np.minimum(known[(len(known) * np.arange(1, bins) - 1) // bins], known[known < known[-1]][-1])
