"""I-SPY's functional tumor volume: the tissue in a box that enhances early and strongly."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import bounds
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study


@dataclass(frozen=True)
class FunctionalTumorVolume:
    settings: SegmentationSettings

    def detect(self, study: Study, box: np.ndarray | None, side: np.ndarray | None = None) -> np.ndarray:
        if box is None:
            raise InputError("the ftv segmenter works only inside a box; fill the `box` column, or use another one")
        window = bounds(box)
        pre, early = (study.voxels[index][window].astype(np.float64) for index in (0, study.post_index))
        background = np.percentile(pre[box[window]], 95) * self.settings.ftv_background_percent / 100
        tissue = box[window] & (pre >= background) & (pre > 0)
        passing = tissue & (100 * (early - pre) >= self.settings.ftv_enhancement_percent * pre)
        neighbors = ndimage.convolve(passing.astype(np.int8), np.ones((3, 3, 3), np.int8), mode="constant") - 1
        found = np.zeros(box.shape, np.float32)
        found[window] = passing & (neighbors >= self.settings.ftv_neighbors)
        return found
