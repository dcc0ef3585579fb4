"""Opening DICOM files without letting their text out.

pydicom's warnings and errors quote header values, and exported files are often named after their UID. Neither is shown.
"""

import errno
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset
from pydicom.misc import is_dicom
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from vbiopsy.core.errors import InputError

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")
"""How a file without the standard preamble begins."""
_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
    "MRTimingAndRelatedParametersSequence",
    "SegmentIdentificationSequence",
)


class DriveFault(InputError):
    """The system would not read a file, which may well be sound."""


@contextmanager
def discreetly(problem: str) -> Iterator[None]:
    """Silence pydicom, and report `problem` in place of any of the many errors that a damaged file raises."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            # pydicom's own OSErrors have no number, and a damaged length can make it seek before the start.
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                remedy = "check its permissions and the drive, and repeat the command"
                raise DriveFault(f"a file cannot be read ({error.strerror}); {remedy}") from None
            raise InputError(problem) from None


def files_in(path: Path) -> list[Path]:
    path.stat()  # raises if there is nothing
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.is_file() and not file.name.startswith("."))


def looks_like_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in _FIRST_GROUPS or is_dicom(path)


def read_dataset(path: Path, *, pixels: bool) -> Dataset:
    dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
    return dataset


class Attributes:
    """What applies to one frame: its own functional groups, then the shared ones, then the file's attributes."""

    def __init__(self, dataset: Dataset, index: int) -> None:
        self.groups: list[Dataset] = [
            *dataset.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1],
            *dataset.get("SharedFunctionalGroupsSequence", []),
        ]
        items = (item for group in self.groups for name in _GROUPS for item in group.get(name, []))
        self._places = [*items, dataset]

    def get(self, keyword: str, default: Any = None) -> Any:
        values = (place.get(keyword) for place in self._places)
        return next((value for value in values if value is not None and value != ""), default)

    def number(self, keyword: str) -> float | None:
        try:
            return float(self.get(keyword))
        except (TypeError, ValueError):
            return None

    def texts(self, keyword: str) -> list[str]:
        value = self.get(keyword, [])
        return [str(word).strip().upper() for word in ([value] if isinstance(value, str) else value)]
