"""Which square of the user's image is taken as a tile."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field, PositiveInt

from vbiopsy.apps.search.index.search import LEAST_FIELD
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.histology.photos import LEAST_PHOTO_PX, WHOLE_PX, Photo, read_photo
from vbiopsy.report.page import Picture


class Framing(Settings):
    center: tuple[float, float] = (0.5, 0.5)
    """In shares of the image's width and height."""
    side_px: PositiveInt | None = None
    mpp: float | None = Field(None, gt=0)
    """The image's µm per pixel. It settles the side."""

    def cut(self, content: bytes, tile_um: float) -> Photo:
        if self.mpp is None:
            return read_photo(content, self.center, self.side_px)
        side_px = round(tile_um / self.mpp)
        if side_px < LEAST_PHOTO_PX:
            raise InputError(f"at {self.mpp:g} µm per pixel, a tile is only {side_px} px wide; check the scale")
        photo = read_photo(content, self.center, side_px)
        covered_um = min(photo.size_px) * self.mpp
        if covered_um < LEAST_FIELD * tile_um:
            raise InputError(
                f"at {self.mpp:g} µm per pixel the image covers {covered_um:.0f} µm, and a tile is {tile_um:g} µm "
                "wide; give a wider field, or check the scale"
            )
        return photo


@dataclass(frozen=True)
class Frame:
    """The whole image with its square, as the page shows them."""

    uri: str
    size_px: tuple[int, int]
    box_px: tuple[int, int, int]

    @classmethod
    def of(cls, photo: Photo) -> Self:
        return cls(Picture.of(photo.whole, "", WHOLE_PX).uri, photo.size_px, photo.box_px)
