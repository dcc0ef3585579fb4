"""Folders of images for reader studies, and simulated readers."""

import base64
import io
import re

import numpy as np
import pandas as pd
from PIL import Image

from vbiopsy.histology.tiles import write_tile


def write_images(folder, classes=("benign", "malignant"), count=12, seed=0):
    """Noise of 32 px for the first class. The others are what a leak would show: flat, larger and marked synthetic."""
    rng = np.random.default_rng(seed)
    for number, name in enumerate(classes):
        for case in range(count):
            noise, flat = rng.integers(256, size=(32, 32, 3)), np.full((48, 64, 3), (60 * number, 10 * case, 0))
            write_tile(folder / name / f"case{case}.png", np.uint8(flat if number else noise), synthetic=bool(number))
    return folder


def shown_files(page):
    return [base64.b64decode(text) for text in re.findall(r"data:image/png;base64,([^\"]+)", page.read_text())]


def shown_images(page):
    return [Image.open(io.BytesIO(content)) for content in shown_files(page)]


def simulated_calls(key, wrong=()):
    """The true class of each item but those at the positions `wrong`."""
    first, second = sorted(key["label"].unique())
    calls = key["label"].mask(key.index.isin(wrong), key["label"].map({first: second, second: first}))
    return pd.DataFrame({"item": key["item"], "call": calls})
