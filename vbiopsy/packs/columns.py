"""Which columns of a table are a pack's features."""

import re

import pandas as pd

from vbiopsy.core.tables import column_key


def feature_columns(values: pd.DataFrame, width: int) -> pd.DataFrame:
    """Columns named Feature_0, Feature_1 and so on are put in that order, which sorting by name would spoil."""
    numbered = {int(match[1]): name for name in values if (match := re.fullmatch(r"feature(\d+)", column_key(name)))}
    return values[[numbered[number] for number in sorted(numbered)]] if len(numbered) == width else values
