"""A slide: its checked header, and its pixels at any scale. Positions are in pixels of level 0."""

import math
import threading
from pathlib import Path
from typing import Self

import numpy as np
from openslide import AbstractSlide, ImageSlide, OpenSlide, OpenSlideError
from PIL import Image

from vbiopsy.core.errors import InputError
from vbiopsy.histology.inputs import CONVERT, TIFF_SUFFIXES, TILE_SUFFIXES
from vbiopsy.histology.ndpa import Glass
from vbiopsy.histology.ome import ColorPages, TiffLayout, read_layout
from vbiopsy.histology.tiles import Pixels, marked_synthetic, on_background, open_image, read_tile

MAX_SLIDE_PIXELS = 500_000_000_000
HEADER_MPP_RANGE = (0.1, 2.2)
MPP_TIMES_MAGNIFICATION_RANGE = (10 / 3, 30)  # Scanners give about 10: 0.5 at 20×, 0.25 at 40×.
SQUARE_PIXEL_TOLERANCE = 0.05
LEVEL_TOLERANCE = 0.01  # Levels have whole pixels, so a nominal 4 is often 4.0002.
LANCZOS_REACH = 3

_GIVE_MPP = "give its µm per pixel in the cohort's `mpp` column, or with --mpp"


class UnusableSlide(InputError):
    """A slide that is damaged or gives no tiles. Unlike a mistake in the input, it does not fail a patient's others."""


class Slide:
    """Opening reads the header alone. Any thread may read pixels, and a damaged spot does not affect later reads."""

    def __init__(self, path: Path, mpp: float | None = None, name: str = "") -> None:
        self.path, self.synthetic = path, False
        self.name = name or path.name
        self.met_read_error = False
        self._as_opened = _size_and_time(path)
        self._handles, self._decoding = threading.local(), threading.Lock()
        self._decoded: Image.Image | None = None
        vendor = OpenSlide.detect_format(path)
        self._plain = path.suffix.lower() in TILE_SUFFIXES + TIFF_SUFFIXES and not vendor
        try:
            self._layout = read_layout(path) if vendor == "generic-tiff" else TiffLayout()
            header = self._plain_header() if self._plain else self._handle()
        except InputError as error:
            raise UnusableSlide(str(error)) from error
        except (OpenSlideError, OSError) as error:
            raise UnusableSlide(f"{path} cannot be opened as a slide ({error}); {_remedy(path, error)}") from error
        size_px: tuple[int, int] = header.dimensions
        self.width, self.height = size_px
        if self.width * self.height > MAX_SLIDE_PIXELS:
            raise InputError(
                f"{path} is {self.width:,}×{self.height:,} px, over the limit of {MAX_SLIDE_PIXELS:,} pixels; "
                "export the part that holds the tumor"
            )
        self.downsamples, self._level_sizes = header.level_downsamples, header.level_dimensions
        self._properties = dict(header.properties)
        self.glass = Glass.of(self._properties, (self.width, self.height))
        left, top = (int(self._number(f"bounds-{axis}")) for axis in "xy")
        right = left + int(self._number("bounds-width")) if self._number("bounds-width") else self.width
        bottom = top + int(self._number("bounds-height")) if self._number("bounds-height") else self.height
        self.bounds = left, top, min(right, self.width), min(bottom, self.height)
        self.mpp_overridden = mpp is not None
        self.mpp = self._header_mpp() if mpp is None else mpp
        if not 0 < self.mpp < math.inf:
            raise InputError(f"the mpp of {self.name} is {mpp}; give its µm per pixel, such as 0.25 or 0.5")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        self._drop_handle()  # Other threads' handles close as those threads end.
        # Each thread opens the file anew, so the tiles may be of two slides.
        if (kind is None or issubclass(kind, UnusableSlide)) and _size_and_time(self.path) != self._as_opened:
            raise UnusableSlide(f"{self.name} changed or went missing while it was being read; repeat the command")

    def read(self, left: float, top: float, width: float, height: float, size: tuple[int, int]) -> Image.Image:
        """A rectangle resampled to `size`, from the coarsest level that is fine enough. Raises OpenSlideError."""
        level = self.level_for(width / size[0])
        scale, (level_width, level_height) = self.downsamples[level], self._level_sizes[level]
        x0, y0 = left / scale, top / scale
        x1, y1 = min((left + width) / scale, level_width), min((top + height) / scale, level_height)
        # With the filter's whole reach around it, part of a tile comes out as it does within the whole tile.
        margin = math.ceil(LANCZOS_REACH * max(1, width / scale / size[0]))
        x, y = max(0, int(x0) - margin), max(0, int(y0) - margin)
        extent = min(math.ceil(x1) + margin, level_width) - x, min(math.ceil(y1) + margin, level_height) - y
        region = self.read_level(round(x * scale), round(y * scale), level, extent)
        return region.resize(size, Image.Resampling.LANCZOS, box=(min(x0, x1) - x, min(y0, y1) - y, x1 - x, y1 - y))

    def read_square(self, left: float, top: float, side: float, tile_px: int) -> Pixels:
        """One tile that was found readable before."""
        try:
            return np.array(self.read(left, top, side, side, (tile_px, tile_px)))
        except OpenSlideError as error:
            raise UnusableSlide(f"{self.name} is damaged at x {left:.0f}, y {top:.0f}; copy it again") from error

    def read_level(self, left: int, top: int, level: int, size: tuple[int, int]) -> Image.Image:
        try:
            return on_background(self._handle().read_region((left, top), level, size))
        except OpenSlideError:
            self.met_read_error = True
            self._drop_handle()  # After one error, OpenSlide fails every call on that handle.
            raise

    def level_for(self, downsample: float) -> int:
        fine_enough = sum(own <= downsample * (1 + LEVEL_TOLERANCE) for own in self.downsamples)
        return max(0, fine_enough - 1)

    def _handle(self) -> AbstractSlide | ColorPages:
        if not hasattr(self._handles, "slide"):
            self._handles.slide = self._open()
        return self._handles.slide

    def _open(self) -> AbstractSlide | ColorPages:
        if self._layout.color_pages:
            return ColorPages(self.path, self._layout.color_pages)
        return self._decode() if self._plain else OpenSlide(self.path)

    def _plain_header(self) -> ImageSlide:
        with open_image(self.path) as image:
            self.synthetic = marked_synthetic(image)
            return ImageSlide(image)

    def _decode(self) -> ImageSlide:
        """A plain image has no tiles to read singly, so it is decoded once for all threads."""
        with self._decoding:
            try:
                self._decoded = self._decoded or Image.fromarray(read_tile(self.path))
            except InputError as error:
                raise UnusableSlide(str(error)) from error
            return ImageSlide(self._decoded)

    def _drop_handle(self) -> None:
        if handle := vars(self._handles).pop("slide", None):
            handle.close()

    def _number(self, name: str) -> float:
        return float(self._properties.get(f"openslide.{name}", 0))

    def _header_mpp(self) -> float:
        tagged = self._number("mpp-x")
        mpp, mpp_y = self._layout.mpp or (tagged, self._number("mpp-y"))
        power = self._number("objective-power")
        if not mpp:
            raise InputError(f"{self.name} does not record its resolution; {_GIVE_MPP}")
        claim = f"the header of {self.name} gives {mpp:.4g} µm per pixel"
        if not HEADER_MPP_RANGE[0] <= mpp <= HEADER_MPP_RANGE[1]:
            raise InputError(f"{claim}, and scanners give {HEADER_MPP_RANGE[0]} to {HEADER_MPP_RANGE[1]}; {_GIVE_MPP}")
        # Tags outside the range are a writer's default, such as 72 dots per inch.
        if HEADER_MPP_RANGE[0] <= tagged <= HEADER_MPP_RANGE[1] and abs(tagged / mpp - 1) > SQUARE_PIXEL_TOLERANCE:
            raise InputError(f"{claim} in its OME-XML but {tagged:.4g} in its TIFF tags; {_GIVE_MPP}")
        if power and not MPP_TIMES_MAGNIFICATION_RANGE[0] <= mpp * power <= MPP_TIMES_MAGNIFICATION_RANGE[1]:
            raise InputError(f"{claim}, but also {power:g}×, which would be about {10 / power:.2g}; {_GIVE_MPP}")
        if mpp_y and abs(mpp_y / mpp - 1) > SQUARE_PIXEL_TOLERANCE:
            raise InputError(f"{claim} across but {mpp_y:.4g} down; if its pixels are square, {_GIVE_MPP}")
        return mpp


def _size_and_time(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _remedy(path: Path, error: Exception) -> str:
    if "not supported" not in str(error):
        return "check that it was copied whole"
    if path.suffix.lower() == ".czi":
        return f"only brightfield CZI files that are uncompressed or in zstd can be read, not JPEG XR, so {CONVERT}"
    return CONVERT
