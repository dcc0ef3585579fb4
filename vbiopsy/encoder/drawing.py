"""How a study turns predicted vectors into tiles, and reads them back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vbiopsy.packs.mosaic import Mosaic

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

CALIBRATION_MOSAICS = 10

Keep = Callable[[str, np.ndarray], None]
"""Is given each patient's name and the whole tiles of their mosaic, which would be slow to draw again."""


@dataclass(frozen=True)
class Drawing:
    """Without a pack nothing is drawn, and the features themselves are what is tested."""

    pack: Pack | None = None
    mosaic: Mosaic | None = None
    """Empty: one tile, in its vector's own layout."""
    keep: Keep | None = None

    @classmethod
    def of(cls, pack: Pack | None, tiles: int, keep: Keep | None = None) -> Drawing:
        return cls(pack, Mosaic.of(pack, tiles) if pack and tiles > 1 else None, keep)

    @property
    def tiles(self) -> int:
        return 1 if self.mosaic is None else len(self.mosaic)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return features if self.pack is None else self.pack.score(features).to_numpy(float)

    def redraw(self, features: np.ndarray, names: Sequence[str] | np.ndarray | None = None) -> np.ndarray:
        """The mean features of what is drawn from each row. The mosaics of rows with `names` are kept."""
        if self.pack is None:
            return features
        if self.mosaic is None:
            return self.pack.redraw(features).astype(float)
        if names is None or self.keep is None:
            return self.mosaic.redraw(self.pack, features)
        redrawn = np.empty(features.shape)
        for row, name in enumerate(names):
            tiles = self.mosaic.draw(self.pack, features[row])
            self.keep(name, tiles)
            redrawn[row] = self.mosaic.read(self.pack, tiles)
        return redrawn

    def calibration_scores(self, features: np.ndarray) -> np.ndarray:
        """The scores that drawing would give rows in random order, well enough to size an interval.

        A mosaic's scores follow its vector's closely. So a few are drawn, and the rest take their line and scatter.
        """
        if self.mosaic is None or len(features) <= CALIBRATION_MOSAICS:
            return self.scores(self.redraw(features))
        drawn = self.scores(self.redraw(features[:CALIBRATION_MOSAICS]))
        direct = self.scores(features)
        direct = direct - direct[: len(drawn)].mean(axis=0)
        known = direct[: len(drawn)]
        variance = (known**2).sum(axis=0)
        slope = np.divide((known * drawn).sum(axis=0), variance, out=np.zeros_like(variance), where=variance > 0)
        line = drawn.mean(axis=0) + slope * direct
        scatter = (drawn - line[: len(drawn)]) * np.sqrt(len(drawn) / (len(drawn) - 2))
        return np.vstack([drawn, (line + np.resize(scatter, line.shape))[len(drawn) :]])
