import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.support.explorer import encoded, noise
from vbiopsy.core.errors import InputError
from vbiopsy.histology.photos import read_photo

ORIENTATION = 0x0112


def claiming(width, height):
    """A PNG whose header gives this size."""
    content = encoded(noise(16, 16))
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(("orientation", "turns_stored"), [(1, 0), (3, 2), (6, 1), (8, -1)])
def test_a_photo_is_turned_upright_and_cut_to_its_center(orientation, turns_stored):
    upright = noise(4, 2).repeat(32, axis=0).repeat(32, axis=1)
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    photo = read_photo(encoded(np.rot90(upright, turns_stored), "JPEG", exif=exif, quality=95, subsampling=0))
    assert np.abs(photo.square.astype(int) - upright[32:96]).mean() < 3


def test_a_large_photo_is_shrunk():
    assert read_photo(encoded(np.zeros((2100, 2200, 3), np.uint8), "JPEG")).square.shape == (2048, 2048, 3)


def test_a_tile_keeps_its_pixels_and_what_is_transparent_is_glass():
    tile = np.dstack([noise(32, 32), np.full((32, 32), 255, np.uint8)])
    tile[0, 0, 3] = 0
    square = read_photo(encoded(tile)).square
    np.testing.assert_array_equal(square[1:], tile[1:, :, :3])
    assert square[0, 0].tolist() == [255] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is no JPEG"),
        (encoded(noise(32, 32), "GIF"), "is no JPEG"),
        (encoded(noise(32, 32))[:500], "is damaged"),
        (encoded(noise(8, 300)), "300×8 px"),
        (encoded(noise(32, 32)[..., 0]), "not in color"),
        (claiming(9000, 9000), "over 67,108,864 pixels"),
        (claiming(10**5, 10**5), "over 67,108,864 pixels"),
    ],
    ids=["empty", "gif", "cut short", "thin", "gray", "large", "huge"],
)
def test_an_unusable_image_is_refused_by_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(content)


@pytest.mark.parametrize(("center", "left", "top"), [((0.25, 0.5), 15, 20), ((1, 0), 80, 0)])
def test_a_square_is_cut_where_it_is_asked_for_and_stays_inside(center, left, top):
    image = np.random.default_rng(0).integers(0, 256, (60, 100, 3), np.uint8)
    photo = read_photo(encoded(image), center, side_px=20)
    np.testing.assert_array_equal(photo.square, image[top : top + 20, left : left + 20])
    assert (photo.size_px, photo.box_px) == ((100, 60), (left, top, 20))
