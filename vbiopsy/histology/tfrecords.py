"""Slideflow's TFRecords: one file a slide, one tile a record. Reading needs no TensorFlow.

A record is a length, its checksum, a `tf.train.Example` of that length, and its checksum.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import google_crc32c
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vbiopsy.core.errors import InputError
from vbiopsy.histology.tiles import MAX_TILE_PX, Pixels, on_background

MAX_RECORD_BYTES = 2**26
_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_VARINT, _BYTES = 0, 2
_BYTES_LIST, _INT64_LIST = 1, 3


@dataclass(frozen=True)
class RecordIndex:
    offsets: NDArray[np.int64]
    damage: str = ""
    """Why the rest of the file cannot be reached, if it cannot."""


@dataclass(frozen=True)
class StoredTile:
    pixels: Pixels
    slide: str
    center_px: tuple[int, int] | None
    """(x, y) on level 0 of the slide. Old files do not record it."""


def index_records(path: Path) -> RecordIndex:
    """Where each record starts, from the headers alone."""
    offsets, damage = list[int](), ""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            while (offset := file.tell()) < size:
                if file.seek(_length(file) + _FOOTER.size, io.SEEK_CUR) > size:
                    raise ValueError("it is cut short")
                offsets.append(offset)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check its permissions and its disk") from error
    except ValueError as error:
        damage = f"{path} ends after {len(offsets):,} tiles ({error}); copy it again"
        if not offsets:
            raise InputError(f"{path} is no uncompressed TFRecord file ({error}); extract its tiles again") from error
    if not offsets:
        raise InputError(f"{path} is empty; extract its tiles again")
    return RecordIndex(np.array(offsets, np.int64), damage)


def read_record(path: Path, offset: int) -> StoredTile:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            example = file.read(_length(file))
            if file.read(_FOOTER.size) != _FOOTER.pack(_checksum(example)):
                raise ValueError("its checksum is wrong")
        return _tile(_features(example))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} has no usable tile at byte {offset:,} ({error}); extract its tiles again") from error


def stated_tile_um(path: Path) -> int | None:
    """Only the name of Slideflow's folder, such as `512px_400um`, tells how much tissue a tile shows."""
    named = re.fullmatch(r"\d+px_(\d+)um", path.absolute().parent.name)
    return int(named[1]) if named else None


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def _length(file: BinaryIO) -> int:
    if len(header := file.read(_HEADER.size)) < _HEADER.size:
        raise ValueError("it is cut short")
    length, checksum = _HEADER.unpack(header)
    if checksum != _checksum(header[:8]):
        raise ValueError("the checksum of a record's length is wrong")
    if length > MAX_RECORD_BYTES:
        raise ValueError(f"a record has {length:,} bytes, over the limit of {MAX_RECORD_BYTES:,}")
    return length


def _tile(features: dict[bytes, int | bytes]) -> StoredTile:
    encoded, slide, x, y = (features.get(name) for name in (b"image_raw", b"slide", b"loc_x", b"loc_y"))
    if not isinstance(encoded, bytes):
        raise ValueError("it has no image_raw, so Slideflow did not write it")
    with Image.open(io.BytesIO(encoded), formats=("PNG", "JPEG")) as image:
        if image.width != image.height or image.width > MAX_TILE_PX:
            raise ValueError(f"it is {image.width}×{image.height} px, not a square of at most {MAX_TILE_PX}")
        pixels = np.array(on_background(image))
    name = slide.decode(errors="replace") if isinstance(slide, bytes) else ""
    return StoredTile(pixels, name, (x, y) if isinstance(x, int) and isinstance(y, int) else None)


def _features(example: bytes) -> dict[bytes, int | bytes]:
    """The first value of each list of bytes or of integers, by name."""
    found: dict[bytes, int | bytes] = {}
    for _, entry in _messages(dict(_messages(example)).get(1, b"")):
        parts = dict(_messages(entry))
        for kind, values in _messages(parts.get(2, b"")):
            if kind in (_BYTES_LIST, _INT64_LIST) and values:
                _, value = next(_fields(values))
                if kind == _INT64_LIST:
                    unsigned = _varint(io.BytesIO(value)) if isinstance(value, bytes) else value  # packed, or not
                    value = unsigned - (unsigned >> 63 << 64)
                found[parts.get(1, b"")] = value
    return found


def _messages(message: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, value) for number, value in _fields(message) if isinstance(value, bytes))


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    """The numbered fields of a protocol buffer."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        (number, wire_type), value = divmod(_varint(stream), 8), _varint(stream)
        if wire_type not in (_VARINT, _BYTES) or (wire_type == _BYTES and value > len(message) - stream.tell()):
            raise ValueError("it is no tf.train.Example")
        yield number, value if wire_type == _VARINT else stream.read(value)


def _varint(stream: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := stream.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("it is no tf.train.Example")
