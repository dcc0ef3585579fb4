"""Where a patient's histology is, as the cohort table gives it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class HistologySource:
    path: Path
    """A slide, a tile, a bag, or a folder of one of those kinds."""
    roi: Path | None = None
    """An annotation file, or a folder of them that are named as the slides are."""
    mpp: float | None = None
    """µm per pixel, overriding the header."""

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file or folder that the result depends on."""
        return (self.path, self.roi) if self.roi else (self.path,)
