"""A tile as a small stored picture."""

import io

import numpy as np
from PIL import Image

from vbiopsy.core.errors import InputError

PICTURE_PX = 160


def encode_picture(tile: np.ndarray) -> bytes:
    image, content = Image.fromarray(tile), io.BytesIO()
    image.thumbnail((PICTURE_PX, PICTURE_PX))
    image.save(content, "WEBP", quality=75, method=2)
    return content.getvalue()


def decode_picture(picture: bytes) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(picture), formats=["WEBP"]) as image:
            if max(image.size) > PICTURE_PX:
                raise ValueError(f"it is {image.width}×{image.height} px")
            return np.array(image.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"a picture of the index is damaged ({error}); copy or make the index again") from error
