"""Pictures as the page receives them. Each says whether a generator drew it."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vbiopsy.histology.photos import Photo
from vbiopsy.histology.tiles import Pixels, encode_tile, is_synthetic, read_tile
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.report.masks import mask_card
from vbiopsy.report.page import Picture, data_uri

_PHOTO_PX = 512


@dataclass(frozen=True)
class Shown:
    uri: str
    label: str
    synthetic: bool = False

    @classmethod
    def drawn(cls, tile: Pixels, label: str) -> Self:
        """As a PNG that says so in its metadata, since the browser can save it."""
        return cls(data_uri("png", io.BytesIO(encode_tile(tile))), label, synthetic=True)

    @classmethod
    def stored(cls, path: Path, label: str) -> Self:
        read_tile(path)  # a damaged file is named, not sent
        return cls(data_uri("png", io.BytesIO(path.read_bytes())), label, is_synthetic(path))

    @classmethod
    def given(cls, photo: Photo, label: str) -> Self:
        return cls(Picture.of(photo.square, label, _PHOTO_PX).uri, label, photo.synthetic)


def preview_pictures(patient: str, preview: MaskPreview) -> list[Shown]:
    return [Shown(picture.uri, picture.label.capitalize()) for picture in mask_card(patient, preview).pictures]
