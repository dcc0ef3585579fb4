"""Series: slices of one kind and geometry, sorted into volumes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.frames import CLOCKS, Frame, Kind, Plane
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.words import known_words

SAME_POSITION_MM = 0.05
_OFF_GRID_SLICES = 0.1
_MIN_SLAB_SLICES = 8
_MIN_SLAB_GAP_SLICES = 2.5
_MIDLINE_WITHIN_MM = 20.0
_DAY_S = 86_400
_EXPORT_AGAIN = "export it again"


@dataclass(frozen=True)
class Volume:
    frames: tuple[Frame, ...]
    grid: Grid


@dataclass(frozen=True)
class Layout:
    volumes: tuple[Volume, ...]
    ordered_by: str
    """The tag that told the volumes apart; empty if there is only one."""


@dataclass(frozen=True, eq=False)
class Series:
    """A series, or one part of a series that mixes kinds of image, echoes, orientations or breasts."""

    frames: tuple[Frame, ...]

    @property
    def first(self) -> Frame:
        return self.frames[0]

    @property
    def name(self) -> str:
        return "a series with no number" if self.first.series_number is None else f"series {self.first.series_number}"

    @property
    def description(self) -> str:
        return self.first.description

    @property
    def view(self) -> str:
        plane = self.first.plane
        return ("sagittal", "coronal", "axial")[np.argmax(np.abs(plane.normal))] if plane else ""

    @cached_property
    def across_mm(self) -> tuple[float, float]:
        """How far it reaches to the patient's right and left. It must have a plane."""
        plane = self.first.plane
        assert plane is not None
        corners = np.array([frame.position[0] for frame in self.frames])
        reach = plane.steps[:, 0] * plane.shape
        return float(corners.min() + reach.clip(max=0).sum()), float(corners.max() + reach.clip(min=0).sum())

    @cached_property
    def by_position(self) -> list[list[Frame]]:
        """The frames at each slice position, along the normal."""
        if self.first.plane is None:
            return [[frame] for frame in self.frames]
        depths = np.array([frame.position for frame in self.frames]) @ self.first.plane.normal
        order = np.argsort(depths)
        groups = np.split(order, np.flatnonzero(np.diff(depths[order]) > SAME_POSITION_MM) + 1)
        return [[self.frames[index] for index in group] for group in groups]

    @property
    def repeats(self) -> int:
        return max(map(len, self.by_position))

    def describe(self) -> str:
        plane, kind = self.first.plane, self.first.kind
        parts = [known_words(self.first.description), "" if kind is Kind.MAGNITUDE else kind.value]
        if plane:
            parts.append(
                f"{self.repeats} × {len(self.by_position)} {self.view} slices of {plane.shape[1]} × {plane.shape[0]}"
            )
        return f"{self.name} ({', '.join(filter(None, parts)) or 'no geometry'})"

    def layout(self) -> Layout:
        """Split on repeated slice positions. Every volume must have every slice."""
        if self.first.plane is None:
            raise InputError(
                f"{self.name} gives no slice position, orientation or pixel size; export it again with its geometry"
            )
        counts = sorted({len(frames) for frames in self.by_position})
        if len(counts) > 1:
            raise InputError(
                f"{self.name} is incomplete: its slice positions have {counts[0]} to {counts[-1]} images each; "
                + _EXPORT_AGAIN
            )
        grid = self._grid(self.first.plane)
        if counts == [1]:
            return Layout((Volume(tuple(frames[0] for frames in self.by_position), grid),), "")
        tag, ranks = self._order_repeats()
        volumes = (tuple(frames[rank] for frames, rank in zip(self.by_position, row, strict=True)) for row in ranks.T)
        return Layout(tuple(Volume(frames, grid) for frames in volumes), tag)

    def _grid(self, plane: Plane) -> Grid:
        positions = np.array([[frame.position for frame in frames] for frames in self.by_position])
        if len(positions) < 2:
            raise InputError(f"{self.name} has one slice, not a volume; give the whole series")
        origin, step = positions[0, 0], (positions[-1, 0] - positions[0, 0]) / (len(positions) - 1)
        off_grid_mm = np.linalg.norm(positions - (origin + np.arange(len(positions))[:, None, None] * step), axis=-1)
        if off_grid_mm.max() > _OFF_GRID_SLICES * np.linalg.norm(step):
            gaps = np.diff(positions[:, 0] @ plane.normal)
            raise InputError(
                f"{self.name} has slices missing or out of line (they are {gaps.min():.2f} to {gaps.max():.2f} mm "
                f"apart); {_EXPORT_AGAIN}"
            )
        return Grid.checked((len(positions), *plane.shape), origin, np.vstack([step, plane.steps]))

    def _order_repeats(self) -> tuple[str, np.ndarray]:
        """The first tag that separates the repeats of every slice, and their order: one row a slice."""
        frames = [frame for frames in self.by_position for frame in frames]
        for tag in self.first.order:
            if (values := order_values(frames, tag)) is not None:
                values = values.reshape(len(self.by_position), -1)
                if _separates(np.sort(values, axis=1)):
                    return tag, np.argsort(values, axis=1)
        raise InputError(
            f"{self.name} holds {self.repeats} volumes, and no tag tells their order; put each phase in a folder of "
            "its own, and name those in the `pre`, `post1`, ... columns"
        )


def split_into_series(frames: Iterable[Frame]) -> list[Series]:
    groups: dict[object, list[Frame]] = defaultdict(list)
    planes: list[Plane] = []
    for frame in frames:
        plane = frame.plane and next((known for known in reversed(planes) if known.matches(frame.plane)), None)
        if frame.plane and not plane:
            planes.append(plane := frame.plane)
        echo_ms = round(frame.protocol.echo_ms or 0, 1)
        groups[frame.study_uid, frame.series_uid, frame.series_number, frame.kind, echo_ms, plane].append(frame)
    found = [slab for group in groups.values() for slab in _slabs(Series(tuple(group)))]
    return sorted(found, key=lambda series: (series.first.series_number or 0, series.first.protocol.echo_ms or 0))


def _slabs(series: Series) -> list[Series]:
    """A sagittal series may leave out the space between the breasts. A gap anywhere else is slices missing."""
    if series.view != "sagittal" or len(series.by_position) < 2 * _MIN_SLAB_SLICES:
        return [series]
    across_mm = np.array([frames[0].position[0] for frames in series.by_position])
    gaps = np.abs(np.diff(across_mm))
    cut = int(np.argmax(gaps)) + 1
    slabs = series.by_position[:cut], series.by_position[cut:]
    edges_mm = across_mm[cut - 1 : cut + 1]
    at_midline = edges_mm.min() - _MIDLINE_WITHIN_MM < 0 < edges_mm.max() + _MIDLINE_WITHIN_MM
    on_both_sides = across_mm[:cut].mean() * across_mm[cut:].mean() < 0
    is_wide = gaps.max() > _MIN_SLAB_GAP_SLICES * np.median(gaps)
    if not (is_wide and at_midline and on_both_sides) or min(map(len, slabs)) < _MIN_SLAB_SLICES:
        return [series]
    return [Series(tuple(frame for frames in slab for frame in frames)) for slab in slabs]


def order_values(frames: Sequence[Frame], tag: str) -> np.ndarray | None:
    """A tag's value in each frame, if all have it."""
    if not all(tag in frame.order for frame in frames):
        return None
    values = np.array([frame.order[tag] for frame in frames])
    return values[0] + since(values[0], values) if tag in CLOCKS else values


def earliest(frames: Sequence[Frame], tag: str) -> float | None:
    values = order_values(frames, tag)
    return None if values is None else float(values.min())


def since(start_s: float, times_s: np.ndarray) -> np.ndarray:
    """Seconds from one time of day to others, also across midnight. Dates are of no use once de-identified."""
    return (times_s - start_s + _DAY_S / 2) % _DAY_S - _DAY_S / 2


def _separates(values: np.ndarray) -> bool:
    """Whether sorted values, one row a slice, run volume by volume or slice by slice, as random ones would not."""
    by_volume = (values[:, :-1].max(axis=0) <= values[:, 1:].min(axis=0)).all()
    by_slice = (np.diff(values[np.argsort(values[:, 0])].ravel()) >= 0).all()
    return bool((np.diff(values, axis=1) > 0).all() and (by_volume or by_slice))
