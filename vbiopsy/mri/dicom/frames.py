"""One record for each slice in a folder, whether it has a file of its own or is a frame of an enhanced file."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np
from pydicom import Dataset

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.dataset import Attributes, DriveFault, discreetly, files_in, looks_like_dicom, read_dataset
from vbiopsy.mri.dicom.names import says_derived, says_localizer

MAX_FRAMES = 200_000
CLOCKS = ("AcquisitionTime", "ContentTime")
"""The entries of `Frame.order` that are times of day."""

_SAME_COSINE = 1e-3
_SAME_SPACING = 1e-3


class Kind(Enum):
    MAGNITUDE = "magnitude"
    WATER = "water"
    IN_PHASE = "in-phase"
    OPPOSED_PHASE = "opposed-phase"
    FAT = "fat"
    COMPLEX = "not magnitude"
    LOCALIZER = "localizer"
    DERIVED = "derived"


# The first kind that one of an image type's values names. Vendors mark Dixon's images as derived too, so
# DERIVED itself counts only after these.
_KINDS = (
    (Kind.DERIVED, {"SUB", "SUBTRACTION", "MIP", "PROJECTION IMAGE", "REFORMATTED", "MPR", "SCREEN SAVE"}),
    (Kind.LOCALIZER, {"LOCALIZER"}),
    (Kind.COMPLEX, {"P", "PHASE", "PHASE MAP", "R", "REAL", "I", "IMAGINARY"}),
    (Kind.FAT, {"F", "FAT"}),
    (Kind.WATER, {"W", "WATER"}),
    (Kind.IN_PHASE, {"IP", "IN_PHASE"}),
    (Kind.OPPOSED_PHASE, {"OP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE"}),
    (Kind.DERIVED, {"DERIVED"}),
)


@dataclass(frozen=True)
class Plane:
    """The geometry that the slices of a volume share."""

    shape: tuple[int, int]
    spacing: tuple[float, ...]
    """Between rows, then between columns."""
    cosines: tuple[float, ...]
    """The direction along a row, then down a column."""

    @classmethod
    def of(cls, attributes: Attributes) -> "Plane | None":
        spacing, cosines = attributes.get("PixelSpacing"), attributes.get("ImageOrientationPatient")
        if np.shape(spacing) != (2,) or np.shape(cosines) != (6,) or not np.cross(cosines[:3], cosines[3:]).any():
            return None
        shape = int(attributes.get("Rows")), int(attributes.get("Columns"))
        return cls(shape, tuple(map(float, spacing)), tuple(map(float, cosines)))

    @property
    def steps(self) -> np.ndarray:
        """The move from row to row, and from column to column, in mm."""
        return np.array([self.cosines[3:], self.cosines[:3]]) * np.array(self.spacing)[:, None]

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.cosines[:3], self.cosines[3:])
        return normal / np.linalg.norm(normal)

    def matches(self, other: "Plane") -> bool:
        return self == other or (
            self.shape == other.shape
            and np.allclose(self.spacing, other.spacing, rtol=_SAME_SPACING)
            and np.allclose(self.cosines, other.cosines, atol=_SAME_COSINE)
        )


@dataclass(frozen=True)
class Protocol:
    repetition_ms: float | None
    echo_ms: float | None
    flip_degrees: float | None
    fat_suppressed: bool


@dataclass(frozen=True)
class Frame:
    path: Path
    index: int
    study_uid: str
    series_uid: str
    series_number: int | None
    description: str
    kind: Kind
    protocol: Protocol
    plane: Plane | None
    position: tuple[float, ...]
    """Empty, and `plane` None, where the header lacks any part of the geometry."""
    order: Mapping[str, float]
    """The tags that may order the phases, where present, the most trusted first."""
    injection_s: float | None
    slope: float
    intercept: float
    philips: bool
    philips_slope: float | None


@dataclass(frozen=True)
class Folder:
    frames: tuple[Frame, ...]
    unreadable: int


def read_frames(path: Path) -> Folder:
    frames: dict[object, Frame] = {}
    unreadable = 0
    for file in files_in(path):
        try:
            with discreetly("damaged"):
                frames.update(_frames_of(file) if looks_like_dicom(file) else {})
        except DriveFault:  # passing over it could take a whole phase out of the study
            raise
        except InputError:
            unreadable += 1
        if len(frames) > MAX_FRAMES:
            raise InputError(f"it holds more than {MAX_FRAMES:,} DICOM images; give the folder of one study")
    if not frames:
        raise InputError(
            "it holds no readable DICOM image; give a DICOM folder (unpacked), or a .nii, .nii.gz, .nrrd or .mha file"
        )
    return Folder(tuple(frames.values()), unreadable)


def _frames_of(path: Path) -> dict[object, Frame]:
    """The frames, under keys by which a second copy of the file is known."""
    dataset = read_dataset(path, pixels=False)
    if "Rows" not in dataset or dataset.get("Modality") == "SEG":
        return {}
    count = len(dataset.get("PerFrameFunctionalGroupsSequence", [])) or 1
    frames = [_frame(path, dataset, index) for index in range(count)]
    uid = dataset.get("SOPInstanceUID") or path
    return {(uid, each.series_uid, each.index, each.position, *each.order.values()): each for each in frames}


def _frame(path: Path, dataset: Dataset, index: int) -> Frame:
    attributes = Attributes(dataset, index)
    position, number = attributes.get("ImagePositionPatient"), attributes.number("SeriesNumber")
    # A multi-frame file without functional groups gives no position for any frame but the first.
    located = np.shape(position) == (3,) and (
        "PerFrameFunctionalGroupsSequence" in dataset or attributes.number("NumberOfFrames") in (None, 1)
    )
    plane = Plane.of(attributes) if located else None
    return Frame(
        path=path,
        index=index,
        study_uid=str(attributes.get("StudyInstanceUID", "")),
        series_uid=str(attributes.get("SeriesInstanceUID", "")),
        series_number=None if number is None else int(number),
        description=str(attributes.get("SeriesDescription", "")),
        kind=_kind(dataset, attributes),
        protocol=Protocol(
            attributes.number("RepetitionTime"),
            attributes.number("EffectiveEchoTime") or attributes.number("EchoTime"),
            attributes.number("FlipAngle"),
            "FS" in attributes.texts("ScanOptions") or attributes.get("SpectrallySelectedSuppression") == "FAT",
        ),
        plane=plane,
        position=tuple(map(float, position)) if plane else (),
        order=_order(attributes, index),
        injection_s=_injection_s(dataset),
        slope=attributes.number("RescaleSlope") or 1.0,
        intercept=attributes.number("RescaleIntercept") or 0.0,
        philips="philips" in str(dataset.get("Manufacturer", "")).lower(),
        philips_slope=_philips_slope(dataset, attributes),
    )


def _kind(dataset: Dataset, attributes: Attributes) -> Kind:
    name = str(attributes.get("SeriesDescription", ""))
    if says_derived(name):
        return Kind.DERIVED
    if says_localizer(name):
        return Kind.LOCALIZER
    if _private(dataset, 0x0043, 0x2F, "GEMS_PARM_01") in (1, 2, 3):  # phase, real, imaginary
        return Kind.COMPLEX
    values = {
        *(attributes.texts("FrameType") or attributes.texts("ImageType")),
        *attributes.texts("ComplexImageComponent"),
    }
    return next((kind for kind, names in _KINDS if names & values), Kind.MAGNITUDE)


def _order(attributes: Attributes, index: int) -> dict[str, float]:
    acquired = attributes.get("FrameAcquisitionDateTime") or attributes.get("AcquisitionDateTime", "")
    instance = attributes.number("InstanceNumber")
    # Counters first, then clocks: ContentTime is often the time of reconstruction, and InstanceNumber can be random.
    tags = {
        "TemporalPositionIndex": attributes.number("TemporalPositionIndex"),
        "TemporalPositionIdentifier": attributes.number("TemporalPositionIdentifier"),
        "TriggerTime": attributes.number("TriggerTime"),
        "AcquisitionTime": _seconds(str(acquired)[8:] or attributes.get("AcquisitionTime")),
        "ContentTime": _seconds(attributes.get("ContentTime")),
        "AcquisitionNumber": attributes.number("AcquisitionNumber"),
        "InstanceNumber": None if instance is None else instance + index / MAX_FRAMES,
    }
    return {tag: value for tag, value in tags.items() if value is not None}


def _injection_s(dataset: Dataset) -> float | None:
    agents = dataset.get("ContrastBolusAgentSequence", [])
    places = [dataset, *(step for agent in agents for step in agent.get("ContrastAdministrationProfileSequence", []))]
    return next(
        (_seconds(place.ContrastBolusStartTime) for place in places if place.get("ContrastBolusStartTime")), None
    )


def _seconds(time: object) -> float | None:
    """Seconds since midnight, from HHMMSS.FFFFFF or a leading part of it."""
    found = re.match(r"(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)?", str(time or "").strip())
    return 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3] or 0) if found else None


def _philips_slope(dataset: Dataset, attributes: Attributes) -> float | None:
    """The scale slope (2005,100E). An enhanced file has it in each frame's private sequence (2005,140F)."""
    places = []
    for group in attributes.groups:
        with suppress(KeyError):
            places += group.get_private_item(0x2005, 0x0F, "Philips MR Imaging DD 005").value
    slopes = (_private(place, 0x2005, 0x0E, "Philips MR Imaging DD 001") for place in (*places, dataset))
    return next((slope for slope in slopes if slope and slope > 0), None)


def _private(dataset: Dataset, group: int, element: int, creator: str) -> float | None:
    try:
        return float(dataset.get_private_item(group, element, creator).value)
    except (KeyError, TypeError, ValueError):
        return None
