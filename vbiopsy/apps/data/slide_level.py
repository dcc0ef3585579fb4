"""The one file of a DICOM slide that a pack needs. Each level of its pyramid is a file, and opens alone."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from vbiopsy.apps.data.bucket import Buckets, FileGone, RemoteFile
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
    headers = _readable_headers(buckets, buckets.files_of(slide))
    levels = [
        Level(file, 1000 * float(header.get("PixelSpacing")[1]))
        for file, header in headers.items()
        if "VOLUME" in header.texts("ImageType") and header.get("PixelSpacing")  # not the label or the thumbnail
    ]
    levels.sort(key=lambda level: level.mpp)
    fine_enough = [level for level in levels if level.mpp <= MAX_ENLARGEMENT * needed_mpp]
    if not fine_enough and len(headers) < slide.n_files:
        raise InputError(
            f"the bucket has {len(headers)} of the {slide.n_files} files of its slide, and none is fine enough",
            "upgrade idc-index, and repeat the command",
        )
    low, high = _SCANNED_MPP
    if not any(low <= level.mpp <= high for level in levels):
        raise InputError("no level of its slide states a credible pixel size", "go on without this slide")
    return fine_enough[-1] if fine_enough else levels[0]


def _readable_headers(buckets: Buckets, files: Sequence[RemoteFile]) -> dict[RemoteFile, Attributes]:
    """A file that is gone or damaged may be one that is not needed."""
    headers = {}
    for file in files:
        try:
            with buckets.open(file) as remote:
                headers[file] = Attributes(read_partial(remote, stop_when=lambda tag, *_: tag > _LAST_TAG_NEEDED), 0)
        except (FileGone, InvalidDicomError, BytesLengthException, EOFError, struct.error):
            continue
    return headers
