"""Choosing, shuffling and numbering a sheet's images, and making them alike in all but their tissue."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from PIL import Image

from vbiopsy.apps.readers.study import ITEM, REFERENCE, Key, Study, panel_letters
from vbiopsy.histology.tiles import Pixels

# With no vowel, a code is no word, and a spreadsheet does not take it for a month.
CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
CODE_LENGTH = 4


def secret_rng(seed: int, contents: Iterable[str]) -> np.random.Generator:
    """The order depends on the images too, so the seed, or the key of another study, does not tell it."""
    return np.random.default_rng([seed, int(hashlib.sha256("\n".join(contents).encode()).hexdigest(), 16)])


def rating_key(study: Study, images: pd.DataFrame, items: int, per_group: int, rng: np.random.Generator) -> Key:
    """`images` has `label, group, file`. The classes take turns until there are `items`, or they run out."""
    shuffled = images.sample(frac=1, random_state=rng)
    within_group = shuffled.groupby(["label", "group"]).cumcount()
    allowed = shuffled.loc[within_group[within_group < per_group].sort_values(kind="stable").index]
    turns = allowed.groupby("label").cumcount().sort_values(kind="stable")
    chosen = allowed.loc[turns.index[:items]].sample(frac=1, random_state=rng)
    return _numbered(study, chosen.assign(number=np.arange(len(chosen)), panel=""))


def comparing_key(study: Study, images: pd.DataFrame, items: int, reference: str, rng: np.random.Generator) -> Key:
    """Each group has one image of each label. Its reference comes first, and the rest in an order of their own."""
    groups = rng.permutation(images["group"].unique())[:items]
    chosen = images[images["group"].isin(groups)].sample(frac=1, random_state=rng)
    chosen = chosen.assign(number=pd.Index(groups).get_indexer(chosen["group"]), hidden=chosen["label"] != reference)
    places = chosen[chosen["hidden"]].groupby("group").cumcount()
    letters = places.map(dict(enumerate(panel_letters(places.max() + 1))))
    chosen = chosen.assign(panel=letters.reindex(chosen.index, fill_value=REFERENCE))
    return _numbered(study, chosen.sort_values(["number", "hidden", "panel"]))


def _numbered(study: Study, images: pd.DataFrame) -> Key:
    """Items carry a code of the whole sheet, so that its answers cannot be read against another's key."""
    table = images[["panel", "label", "group", "file"]].reset_index(drop=True)
    rng = secret_rng(0, [study.model_dump_json(), table.to_csv()])
    code, digits = "".join(rng.choice(list(CODE_LETTERS), CODE_LENGTH)), len(str(images["number"].max() + 1))
    table.insert(0, ITEM, [f"{code}-{number + 1:0{digits}}" for number in images["number"]])
    return Key(study, table)


def common_size(sizes: Sequence[tuple[int, int]], most_px: int) -> tuple[int, int]:
    """The width and height that every image reaches, so that none is told by its shape or by being enlarged."""
    widths, heights = np.array(sizes).T
    aspects = widths / heights
    aspect = aspects.min() if aspects.min() > 1 else min(aspects.max(), 1.0)
    height = min(heights.min(), widths.min() / aspect, most_px / max(aspect, 1))
    return max(round(height * aspect), 1), max(round(height), 1)


def made_alike(image: Pixels, size: tuple[int, int]) -> Pixels:
    """The largest central part of that shape, at that size."""
    height, width = image.shape[:2]
    scale = min(width / size[0], height / size[1])
    left, top = max(width - scale * size[0], 0) / 2, max(height - scale * size[1], 0) / 2
    box = left, top, width - left, height - top
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS, box))
