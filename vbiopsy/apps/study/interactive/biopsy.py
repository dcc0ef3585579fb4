"""One patient's virtual biopsy, in memory."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.core.display import Description
from vbiopsy.packs.mosaic import as_picture
from vbiopsy.report.page import Picture

_SHOWN_PX = 512


@dataclass(frozen=True, eq=False, repr=False)
class Biopsy:
    features: pd.Series
    """The predicted vector, as in features.csv."""
    scores: pd.Series
    """Of the mosaic, as in scores.csv."""
    scores_without_generator: pd.Series
    intervals: pd.DataFrame
    """By score: `value`, `low`, `high` and `passed_crossval`."""
    tiles: np.ndarray
    """uint8 [tiles, h, w, 3]. They are synthetic."""
    warnings: tuple[str, ...]

    @property
    def mosaic(self) -> np.ndarray:
        """uint8 [h, w, 3]: the tiles side by side."""
        return as_picture(self.tiles)

    def __repr__(self) -> str:
        return repr(self._described())

    def _repr_html_(self) -> str:
        return self._described(Picture.of(self.mosaic, "", _SHOWN_PX).uri)._repr_html_()

    def _described(self, *pictures: str) -> Description:
        passed = self.intervals["passed_crossval"]
        facts = {
            "Mosaic": f"{len(self.tiles)} synthetic tiles, which are no pictures of this patient's tissue.",
            "Scores": f"{passed.sum()} of {len(passed)} passed the model's cross-validation.",
        }
        table = self.intervals.sort_values("passed_crossval", ascending=False, kind="stable").reset_index()
        return Description("Virtual biopsy", self.warnings, facts, {"Scores": table}, pictures)
