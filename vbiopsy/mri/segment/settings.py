"""Settings for segmentation."""

from vbiopsy.core.settings import Settings


class SegmentationSettings(Settings):
    pass
