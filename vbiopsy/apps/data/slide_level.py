"""The one file of a DICOM slide that a pack needs. Each level of its pyramid is a file, and opens alone."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from vbiopsy.apps.data.bucket import Buckets, RemoteFile
from vbiopsy.apps.data.index import IndexedSeries
from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.dataset import Attributes

MAX_ENLARGEMENT = 1.05
"""A scan at 40× has 0.23 to 0.26 µm a pixel, so its second level is about 1, and a sixteenth of the first."""
_LAST_TAG_NEEDED = Tag("SharedFunctionalGroupsSequence")
_SCANNED_MPP = (0.1, 1.1)


@dataclass(frozen=True)
class Level:
    file: RemoteFile
    mpp: float


def choose_level(buckets: Buckets, slide: IndexedSeries, needed_mpp: float) -> Level:
    """The coarsest level that is fine enough or, where the scan itself is coarser, the scan."""
    files = buckets.files_of(slide)
    levels = _levels(buckets, files)
    fine_enough = [level for level in levels if level.mpp <= MAX_ENLARGEMENT * needed_mpp]
    if not fine_enough and len(files) < slide.n_files:
        raise InputError(
            f"the bucket has {len(files)} of the {slide.n_files} files of its slide, and none is fine enough",
            "upgrade idc-index, and repeat the command",
        )
    low, high = _SCANNED_MPP
    if not any(low <= level.mpp <= high for level in fine_enough or levels):
        raise InputError("no level of its slide states a credible pixel size", "go on without this slide")
    return fine_enough[-1] if fine_enough else levels[0]


def _levels(buckets: Buckets, files: Sequence[RemoteFile]) -> list[Level]:
    """The finest first, and without the label, the overview and the thumbnail."""
    levels = []
    for file in files:
        try:
            with buckets.open(file) as remote:
                header = Attributes(read_partial(remote, stop_when=lambda tag, *_: tag > _LAST_TAG_NEEDED), 0)
        except (InvalidDicomError, BytesLengthException, EOFError, OSError, struct.error) as error:
            raise InputError(f"the file {file.name} of its slide is damaged", "go on without this slide") from error
        spacing_mm = header.get("PixelSpacing")
        if "VOLUME" in header.texts("ImageType") and spacing_mm:
            levels.append(Level(file, 1000 * float(spacing_mm[1])))
    return sorted(levels, key=lambda level: level.mpp)
