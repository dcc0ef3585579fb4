"""TFRecords as Slideflow writes them, made without the package's own checksum or parser."""

import io
import struct

from PIL import Image


def _masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17 & 0xFFFFFFFF) + 0xA282EAD8) & 0xFFFFFFFF)


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def _field(number, content):
    return bytes([number * 8 + 2]) + _varint(len(content)) + content


def example(**features):
    def listed(value):
        return _field(1, _field(1, value)) if isinstance(value, bytes) else _field(3, _field(1, _varint(value)))

    entries = (_field(1, _field(1, name.encode()) + _field(2, listed(value))) for name, value in features.items())
    return _field(1, b"".join(entries))


def header(length):
    return (packed := struct.pack("<Q", length)) + _masked_crc(packed)


def record(payload):
    return header(len(payload)) + payload + _masked_crc(payload)


def encoded(tile, kind="PNG"):
    Image.fromarray(tile).save(content := io.BytesIO(), kind)
    return content.getvalue()


def write_tfrecords(path, tiles):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(record(example(slide=path.stem.encode(), image_raw=encoded(tile))) for tile in tiles))
    return path


def flip_byte(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)
