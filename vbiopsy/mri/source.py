"""Where one patient's MRI is: the cohort table's cells, before any file is opened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Side = Literal["left", "right"]


@dataclass(frozen=True)
class StudySource:
    phases: tuple[Path, ...] = ()
    """`pre`, `post1`, `post2`, ...: an image file or a DICOM folder each."""
    dce: Path | None = None
    """Instead of `phases`: a 4-D file, or a DICOM folder that holds the whole study."""
    mask: Path | None = None
    box: Path | None = None
    side: Side | None = None
    label: str | None = None
    """Which of the mask's labels, segments or structures are the tumor: numbers or names, joined by `+`."""
    series: str | None = None
    """Which DICOM series hold the phases: their numbers, pre-contrast first, such as `5 7 8`."""
    times: str | None = None
    """Seconds from the injection to each post-contrast phase, such as `90 180 270`."""

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(path for path in (*self.phases, self.dce, self.mask, self.box) if path is not None)
