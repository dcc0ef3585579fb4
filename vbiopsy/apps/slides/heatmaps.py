"""Attention heat maps of scored slides, as pictures and as tables."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import file_stems
from vbiopsy.core.tables import write_table
from vbiopsy.histology.outlining import write_tile_values
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.thumbnail import read_overview
from vbiopsy.inputs.specimens import Specimen
from vbiopsy.packs.pack import Pack
from vbiopsy.report.heatmap import DEFAULT_HEATMAPS, TileLayout, heatmap_figure
from vbiopsy.report.page import Plot
from vbiopsy.report.saving import save_figure
from vbiopsy.scoring.scorers import BagScores


def choose_scores(pack: Pack, asked: Sequence[str] | None) -> list[str]:
    for name in asked or ():
        if name not in pack.score_names:
            nearest = get_close_matches(name, pack.score_names) or pack.score_names
            raise InputError(f"the pack {pack.name} has no score {name!r}; it has, for example, {some_of(nearest)}")
    return list(pack.score_names[:DEFAULT_HEATMAPS] if asked is None else dict.fromkeys(asked))


def tile_layout(specimen: Specimen) -> TileLayout | None:
    """None where the tiles have no positions on one slide."""
    bag = specimen.bag
    if bag is None or bag.centers_px is None or len(bag.origins) != 1:
        return None
    origin = bag.origins[0]
    overview = None
    if specimen.slide:
        with Slide(specimen.slide, origin.mpp) as slide:
            overview = read_overview(slide)
    return TileLayout(bag.centers_px, origin.side_px or _grid_step_px(bag.centers_px), overview)


def bounds_corner(specimen: Specimen) -> tuple[int, int]:
    """Where QuPath measures from. Other tools' bags do not record it."""
    return (specimen.bag.origins[0].bounds_corner if specimen.bag else None) or (0, 0)


def write_heatmaps(
    folder: Path,
    specimen: Specimen,
    layout: TileLayout,
    scores: BagScores,
    pack: Pack,
    chosen: Sequence[str],
    most_plots: int,
) -> list[Plot]:
    """Write tiles.csv, tiles.geojson and a picture for each chosen score. The first `most_plots` are returned."""
    name = specimen.name
    columns: dict[str, np.ndarray] = {}
    plots: list[Plot] = []
    for score, stem in file_stems(chosen).items():
        column = pack.score_names.index(score)
        attention = scores.attention[:, column]
        alone = scores.tile_scores[:, column]
        columns |= {f"{score} attention": attention, f"{score} score": alone}
        title = f"{name}: {score} = {scores.scores[column]:.3g}"
        title += f" ({pack.name}, a demonstration pack)" if pack.demonstration else ""
        about = pack.scores[score]
        meaning = f"higher: {about.higher_means}" if about.note.higher_means else about.meaning
        figure = heatmap_figure(layout, attention, alone, title, meaning, about.probability)
        png = save_figure(figure, folder / f"{stem}.png")
        if len(plots) < most_plots:
            plots.append(Plot.of(figure, f"{name}, {score}: {len(attention)} tiles.", png))
    positions = {"x_px": layout.centers_px[:, 0], "y_px": layout.centers_px[:, 1]}
    write_table(pd.DataFrame(positions | columns), folder / "tiles.csv")
    write_tile_values(folder / "tiles.geojson", layout.centers_px, layout.side_px, columns, bounds_corner(specimen))
    return plots


def _grid_step_px(centers_px: np.ndarray) -> float:
    """Slideflow does not record a tile's side on the slide, but its tiles touch."""
    gaps, _ = KDTree(centers_px).query(centers_px, k=[2], p=np.inf)
    gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
    return float(gaps.min()) if len(gaps) else 1.0
