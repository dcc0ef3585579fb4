"""Distances between distributions, copies of real tiles, and repeating artifacts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import ndimage

from vbiopsy.apps.generator.evaluation.quality.artifacts import Artifacts
from vbiopsy.apps.generator.evaluation.quality.copies import COPY_SIMILARITY
from vbiopsy.apps.generator.evaluation.quality.distances import HALVINGS, Distance
from vbiopsy.learn.tile_sets import Tiles
from vbiopsy.report.page import Card, Cards, Picture, Plot, Section, Table, Text
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled

FROM_EVALUATED = "redrawn"
FROM_TRAINING = "redrawn training tile"
CONTROL = "real"
CLOSEST_SHOWN = 6
COLOR_GAIN = 5


def distances_section(distances: Sequence[Distance], network: str, tile_px: int) -> Section:
    text = (
        f"KID and FID measure how far apart two sets of tiles are, here in the features of {network} at {tile_px} px. "
        "They are not comparable with published values, which come from one particular Inception network and tens of "
        f"thousands of images. With {distances[0].tiles_a_side:,} tiles a side, FID is far above zero even for real "
        "tiles, so read it against that floor. KID has no such bias."
    )
    table = pd.DataFrame(
        {
            "distance": each.name,
            "real against redrawn": f"{each.redrawn:.3g} ± {each.redrawn_sd:.2g}",
            "real against real (the floor)": f"{each.floor:.3g} ± {each.floor_sd:.2g}",
        }
        for each in distances
    )
    caption = f"One half of the tiles against the other, real or redrawn: mean ± SD over {HALVINGS} random halvings."
    return Section("KID and FID", [Text(text), Table(table, caption)])


def copies_section(copies: pd.DataFrame, tiles: Tiles, nearest: Tiles, known: int) -> Section:
    """`tiles` and `nearest` have a tile for each row of `copies`."""
    trained = (copies["kind"] == CONTROL).any()
    text = (
        f"Each drawn tile was compared with {known:,} {'training' if trained else 'evaluated'} tiles, flipped and "
        "turned, and with the likeliest of them also shifted. Similarity is the correlation of fine detail, whatever "
        f"the color; from {COPY_SIMILARITY} a tile counts as a copy. "
    )
    if trained:
        text += "The real tiles went through the same search, and show what chance gives."
    else:
        text += "Without --training, this finds memorized tiles only if the generator was trained on these very ones."
    table = copies.groupby("kind", sort=False, as_index=False).agg(
        tiles=("copy", "size"), copies=("copy", "sum"), median=("similarity", "median"), highest=("similarity", "max")
    )
    closest = copies[copies["kind"] != CONTROL].nlargest(CLOSEST_SHOWN, "similarity")
    cards = [
        Card(
            f"similarity {similarity:.2f}",
            [Picture.of(tiles[row], "synthetic"), Picture.of(nearest[row], "real")],
            [name],
            "A copy." if copy else "",
        )
        for row, name, similarity, copy in closest[["nearest", "similarity", "copy"]].itertuples()
    ]
    blocks = Table(table, "Similarity to the closest match."), Text("The closest pairs."), Cards(cards, picture_px=142)
    return Section("Memorized tiles", [Text(text), *blocks])


def artifacts_section(artifacts: Artifacts, pixel_correlation: float) -> Section:
    text = (
        f"Averaged over {artifacts.tiles:,} tiles, tissue blurs into an even field, and whatever the generator puts in "
        "every tile remains. An artifact is found where the redrawn tiles exceed the real ones by more than chance "
        "gives, and by enough to be seen. The mean correlation between the pixels of two redrawn tiles is "
        f"{pixel_correlation:.3f}; a fixed layout would raise it."
    )
    table = pd.DataFrame(map(vars, artifacts.checks)).rename(columns={"name": "check", "drawn": "redrawn"})
    caption = "Each check at the place or frequency where it comes nearest to its limit, or goes farthest past it."
    return Section("Repeating artifacts", [Text(text), _averages(artifacts), Table(table, caption)])


@styled()
def _averages(artifacts: Artifacts) -> Plot:
    figure, panels = new_figure(PAGE_WIDTH_IN * 0.9, 5.0, nrows=2, ncols=3)
    sides = ("redrawn", artifacts.drawn), ("real", artifacts.real)
    strongest = max(2, *(each.waves.max() for _, each in sides))
    for (color, contrast, waves), (name, each) in zip(panels, sides, strict=True):
        color.imshow((0.5 + COLOR_GAIN * each.color / 255).clip(0, 1))
        spread = contrast.imshow(each.contrast, cmap="RdBu_r", vmin=-40, vmax=40)
        widened = ndimage.maximum_filter(np.fft.fftshift(each.waves), 1 + len(each.waves) // 48, mode="wrap")
        peaks = waves.imshow(widened, cmap="magma", vmin=0, vmax=strongest)
        color.set_ylabel(name, fontweight="bold")
    for panel in panels.flat:
        panel.set(xticks=[], yticks=[])
        panel.spines[:].set_visible(False)
    for panel, title in zip(panels[0], ("Mean tile", "Local contrast", "Periodic patterns"), strict=True):
        panel.set_title(title)
    figure.colorbar(spread, ax=panels[:, 1], shrink=0.6, aspect=30, label="percent above the usual")
    figure.colorbar(peaks, ax=panels[:, 2], shrink=0.6, aspect=30, label="amplitude, gray levels")
    caption = (
        f"The mean tile less its mean color, enlarged {COLOR_GAIN} times; the mean local contrast; and peaks in the "
        "mean spectrum, with the finest patterns at the edges."
    )
    return Plot.of(figure, caption)
