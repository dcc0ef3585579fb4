"""Each patient's mask as the latest command left it, recorded for review."""

from pathlib import Path
from typing import ClassVar, Literal

from vbiopsy.core.settings import Document, Settings
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.settings import MriSettings
from vbiopsy.runs.folder import PRIVATE

MASKS_FILE = f"{PRIVATE}/masks.json"

Origin = Literal["automatic", "guided", "own", "chosen"]
"""By the segmenter alone; by it with a `box` or `side`; from the `mask` cell; or chosen in the explorer."""


class MaskRecord(Settings):
    origin: Origin
    digest: str
    doubts: tuple[str, ...] = ()
    cached: str | None = None
    """The folder with the mask, its preview and the other lesions, relative to the results folder."""


class PatientMasks(Settings):
    first: MaskRecord | None = None
    """The segmenter's or the cohort table's. There is none if that failed."""
    chosen: MaskRecord | None = None

    @property
    def in_use(self) -> MaskRecord | None:
        return self.chosen or self.first


class MaskRecords(Document):
    FORMAT: ClassVar[str] = "vbiopsy masks"

    cohort: str
    """The alias of where the cohort table was."""
    mri: MriSettings
    segmentation: SegmentationSettings
    """A folder in `segmenter` is given by its alias."""
    accept_doubtful: bool = False
    patients: dict[str, PatientMasks]


def holds_masks(folder: Path) -> bool:
    return (folder / MASKS_FILE).is_file()
