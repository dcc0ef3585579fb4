"""An index's UMAP layout, as points and as a mosaic of its tiles."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.apps.search.index.index import Index
from vbiopsy.histology.pictures import decode_picture
from vbiopsy.histology.tiles import resize_tile
from vbiopsy.report.colors import BLUE, GREEN, INK, LIGHT, ORANGE, PURPLE, RED, SKY
from vbiopsy.report.page import Block, Card, Cards, Picture, Plot, Section, Text
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import counted, short_names

CELLS = 22
CELL_PX = 72
COLORS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK)
SHAPES = "o^sDv"


def atlas_section(index: Index, rows: np.ndarray, layout: np.ndarray, classes: np.ndarray, per: str) -> Section:
    what = "tile" if per == "tile" else f"{per}'s mean vector, with the label of its most typical tile"
    blocks: list[Block] = [
        Text(f"Each point is a {what}. UMAP keeps neighbors together; the sizes of groups and of gaps mean little."),
        Plot.of(_scatter(layout, classes), f"{counted(len(rows), per)}."),
    ]
    mosaic = _mosaic(index, rows, layout)
    if mosaic.min() < 255:
        drawn = " Some tiles of this index are synthetic." if any(index.catalog.sources.synthetic) else ""
        picture = Picture.of(mosaic, f"Each cell shows the tile nearest to its center.{drawn}", len(mosaic))
        blocks.append(Cards([Card("The same map in tiles", [picture])], 880))
    return Section("Map", blocks)


@styled()
def _scatter(layout: np.ndarray, classes: np.ndarray) -> Figure:
    figure, plot = new_figure(PAGE_WIDTH_IN * 0.85, 5.6)
    size = float(np.clip(6000 / len(layout), 2, 22))
    named = sorted(pd.Series(classes[classes != ""]).value_counts().index[: len(COLORS) * len(SHAPES)])
    rest = ~np.isin(classes, named)
    plot.scatter(*layout[rest].T, size, LIGHT if named else BLUE, linewidths=0)
    marks = [
        plot.scatter(*layout[classes == name].T, size, COLORS[n % len(COLORS)], marker=SHAPES[n // len(COLORS)], lw=0)
        for n, name in enumerate(named)
    ]
    if named:
        figure.legend(marks, short_names(named, 40), loc="outside right upper", markerscale=(30 / size) ** 0.5)
    plot.set(xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    return figure


def _mosaic(index: Index, rows: np.ndarray, layout: np.ndarray) -> np.ndarray:
    places = (layout - layout.min(axis=0)) / np.ptp(layout, axis=0).clip(1e-9) * (CELLS - 1)
    cells = places.round().astype(int)
    mosaic = np.full((CELLS * CELL_PX, CELLS * CELL_PX, 3), 255, np.uint8)
    order = np.argsort(np.linalg.norm(places - cells, axis=1))
    for point in order[np.unique(cells[order], axis=0, return_index=True)[1]]:
        webp = index.picture(rows[point])
        if webp:
            left, top = cells[point, 0] * CELL_PX, (CELLS - 1 - cells[point, 1]) * CELL_PX
            mosaic[top : top + CELL_PX - 2, left : left + CELL_PX - 2] = resize_tile(decode_picture(webp), CELL_PX - 2)
    return mosaic
