"""Similar-tile retrieval on colorectal tiles: textures against pooled CNN features and classic descriptors.

    python pipelines/retrieval.py --data DIR --out DIR [--quick]

A query's own slide is left out. Each family has variants (layers, radii, grids), and for each slide's queries the
variant is chosen by rank agreement on the other slides alone. No pathologists' rankings are public, so the tissue
classes stand in for them: a tile of the query's class ranks before the rest.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from similarity import descriptors
from similarity.choice import matches_by_nested_choice

from vbiopsy.apps.search.index.evaluation import ALL, precision_table
from vbiopsy.apps.search.index.layers import Views, both_views, layer_textures
from vbiopsy.apps.search.report.precision import similarity_plot
from vbiopsy.core.device import pick_device
from vbiopsy.histology.extractors.naming import named_extractor
from vbiopsy.histology.tiles import read_tile
from vbiopsy.report.page import Plot, Section, Table, Text, render_page
from vbiopsy.runs.folder import ResultsFolder

KS = (5, 10, 20)


def families(tiles: list[np.ndarray], backbone: str) -> dict[str, dict[str, Views]]:
    def views(describe, *arguments) -> Views:
        upright, turned = (
            np.array([describe(np.rot90(tile, turns), *arguments) for tile in tiles]) for turns in (0, 1)
        )
        return upright, turned

    device = pick_device()
    pooled = named_extractor(backbone, tile_px=len(tiles[0])).to(device)
    return {
        "textures": layer_textures(backbone, tiles, (), None, device),
        "pooled CNN features": {pooled.space.extractor: both_views(pooled, tiles)},
        "color histogram": {"512 colors": views(descriptors.color_histogram)},
        "LBP": {f"radius {radius}": views(descriptors.lbp, radius) for radius in range(2, 8)},
        "HOG": {f"{n} by {n} cells": views(descriptors.oriented_gradients, n) for n in (1, 2, 4, 8, 16)},
    }


def main(
    data: Annotated[Path, typer.Option(help="Folder that holds tiles-crc-kather2016.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="A third of the tiles, at 64 px.")] = False,
    backbone: Annotated[str, typer.Option(metavar="timm:NAME", help="The CNN.")] = "timm:resnet18.a1_in1k",
) -> None:
    table = pd.read_csv(data / "tiles-crc-kather2016/labels.csv")[:: 3 if quick else 1]
    tiles = [read_tile(data / "tiles-crc-kather2016" / file, 64 if quick else None) for file in table["file"]]
    precisions, choices = {}, {}
    with ResultsFolder(out, "pipelines/retrieval.py") as folder:
        for family, variants in families(tiles, backbone).items():
            matches, choices[family] = matches_by_nested_choice(
                variants, *table[["label", "slide"]].to_numpy().T, KS[-1]
            )
            precisions[family] = precision_table(matches, KS)
        precision, choice = (pd.concat(each, names=["features"]).reset_index(0) for each in (precisions, choices))
        folder.write_table("precision.csv", precision)
        folder.write_table("choices.csv", choice)
        overall = precision[precision["label"] == ALL].drop(columns="label")
        first = overall[overall["k"] == KS[0]]
        by_class = precision[precision["k"] == KS[0]].pivot_table("precision", "features", "label", sort=False)
        plot = similarity_plot(first["features"], first, "precision", f"Precision at {KS[0]}")
        blocks = [
            Text(
                f"{len(tiles)} tiles of 8 classes from 10 slides (Kather et al. 2016). {__doc__.split('[--quick]')[1]}"
            ),
            Plot.of(
                plot, "The share of hits in the query's class. Intervals (95%) count slides; gray marks show chance."
            ),
            Table(by_class.reset_index(), f"Precision at {KS[0]} by class."),
            Table(overall, "Precision at each k.", shown=15),
            Table(
                choice, "Each variant's rank agreement on all tiles, and for how many slides it was chosen.", shown=30
            ),
        ]
        notices = ["A quick run: its figures mean nothing."] * quick
        folder.write_text(
            "report.html", render_page("Retrieval of similar tiles", [Section("Results", blocks)], notices)
        )
    typer.echo(f"{overall.round(3).to_string(index=False)}\n\n{choice.round(3).to_string(index=False)}")
    typer.echo(f"Open {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
