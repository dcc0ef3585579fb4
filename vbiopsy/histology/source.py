"""Where a patient's histology is, as the cohort table gives it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vbiopsy.core.barcodes import is_normal_sample
from vbiopsy.core.errors import InputError
from vbiopsy.histology.dicom import may_be_dicom

AUTO = Path("auto")
"""In place of an annotation: a score of each tile chooses the tumor."""


def is_auto(roi: Path | str | None) -> bool:
    return str(roi).strip().casefold() == AUTO.name


@dataclass(frozen=True)
class HistologySource:
    path: Path
    """A slide, a tile, a bag, or a folder of one of those kinds."""
    roi: Path | None = None
    """An annotation file, or a folder of them that are named as the slides are, or `auto`."""
    mpp: float | None = None
    """µm per pixel, overriding the header."""

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file or folder that the result depends on."""
        return *with_companions(self.path), *([self.roi] if self.roi and not is_auto(self.roi) else [])


def require_tumor_sample(paths: Iterable[str]) -> None:
    """A patient's histology stands for the tumor, so it cannot be normal tissue alone."""
    if all(map(is_normal_sample, paths)):
        raise InputError("the barcode of its histology marks normal tissue; give a slide of the tumor, or none")


def with_companions(path: Path) -> tuple[Path, ...]:
    """A file and those that are read along with it, whether or not they exist."""
    match path.suffix.lower():
        case ".mrxs":
            return path, path.with_suffix("")
        case ".pt":
            return path, path.with_name("bags_config.json"), *map(path.with_suffix, (".index.npz", ".index.npy"))
        case ".vms" | ".vmu":
            return (path.parent,)
    return (path.parent,) if path.suffix.lower() == ".dcm" or (may_be_dicom(path) and path.is_file()) else (path,)
