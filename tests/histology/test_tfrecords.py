import gzip

import numpy as np
import pytest

from tests.support.tfrecords import encoded, example, flip_byte, header, record, write_tfrecords
from vbiopsy.core.errors import InputError
from vbiopsy.histology.inputs import find_tfrecords
from vbiopsy.histology.tfrecords import index_records, read_record

TILES = np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8)


@pytest.fixture
def path(tmp_path):
    return write_tfrecords(tmp_path / "slide.tfrecords", TILES)


def test_slideflows_own_file_agrees_with_its_index(shared):
    (path,) = find_tfrecords(shared / "fixtures/slideflow_data")
    index, offsets = np.load(path.with_suffix(".index.npz")), index_records(path).offsets
    tiles = [read_record(path, offset) for offset in offsets]
    assert offsets.tolist() == index["arr_0"][:, 0].tolist()
    assert [list(tile.center_px) for tile in tiles] == index["locations"].tolist()
    assert {(tile.slide, tile.pixels.shape) for tile in tiles} == {("slide00", (512, 512, 3))}


def test_tiles_come_back_as_they_were_written_even_without_positions(path):
    tiles = [read_record(path, offset) for offset in index_records(path).offsets]
    assert np.array_equal([tile.pixels for tile in tiles], TILES)
    assert {(tile.slide, tile.center_px) for tile in tiles} == {("slide", None)}


def test_a_jpeg_with_large_and_negative_positions(path):
    path.write_bytes(record(example(loc_y=-3, image_raw=encoded(np.full_like(TILES[0], 90), "JPEG"), loc_x=123_456)))
    tile = read_record(path, 0)
    assert (tile.center_px, tile.pixels.mean()) == ((123_456, -3), 90)


def test_one_changed_bit_spoils_only_its_own_tile(path):
    first, second, third = index_records(path).offsets
    flip_byte(path, second + 30)
    with pytest.raises(InputError, match="checksum is wrong"):
        read_record(path, second)
    assert np.array_equal([read_record(path, offset).pixels for offset in (first, third)], TILES[::2])


@pytest.mark.parametrize("damage", ["cut in the tile", "cut in the header", "changed length"])
def test_the_tiles_before_a_break_are_kept(path, damage):
    offsets = index_records(path).offsets
    if damage == "changed length":
        flip_byte(path, offsets[2])
    else:
        path.write_bytes(path.read_bytes()[: -1 if damage == "cut in the tile" else offsets[2] + 5])
    index = index_records(path)
    assert index.offsets.tolist() == offsets[:2].tolist()
    assert "ends after 2 tiles" in index.damage


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(record(b""), mtime=0), "no uncompressed TFRecord"),
        (header(2**40), "over the limit"),
        (record(example(image=b"of another program")), "no image_raw"),
        (record(example(image_raw=b"no picture")), "no usable tile"),
        (record(example(image_raw=encoded(TILES[0, :4]))), "8×4 px"),
        (record(b"\x0a" + b"\xff" * 9 + b"\x01"), "no tf.train.Example"),
        (record(b"\x0a\xff"), "no tf.train.Example"),
    ],
    ids=range(8),
)
def test_other_files_are_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_record(path, index_records(path).offsets[0])
