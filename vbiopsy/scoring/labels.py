"""A table of labels, as the targets and the numbers that training needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.scoring.targets import Target


@dataclass(frozen=True)
class Labels:
    targets: tuple[Target, ...]
    values: np.ndarray
    """[bags, targets]: the number, or the position of the class; NaN where missing."""

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Labels":
        """Numeric columns are numbers; text, boolean and categorical ones are classes, in pandas' category order."""
        targets, columns = [], []
        for name, column in table.items():
            if column.nunique() < 2:
                raise InputError(f"the target {name} has fewer than two different values; leave it out")
            if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
                targets.append(Target(name=str(name)))
                columns.append(column.to_numpy(dtype=float, na_value=np.nan))
            else:
                classes = pd.Categorical(column).remove_unused_categories()
                targets.append(Target(name=str(name), classes=tuple(map(str, classes.categories))))
                columns.append(np.where(classes.codes < 0, np.nan, classes.codes))
        if not targets or np.isinf(columns).any():
            raise InputError("the labels have no column, or hold an infinite value; give finite numbers or classes")
        return cls(tuple(targets), np.column_stack(columns))

    def rows(self, chosen: np.ndarray | list[int]) -> "Labels":
        return Labels(self.targets, self.values[chosen])
