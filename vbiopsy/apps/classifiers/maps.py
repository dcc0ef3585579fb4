"""Heat maps of an ensemble's scores on slides."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize

from vbiopsy.apps.classifiers.ensemble.model import Ensemble
from vbiopsy.classifiers.predictions import Predictions
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import atomic_folder, file_stems
from vbiopsy.histology.outlining import write_tile_values
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.thumbnail import read_overview
from vbiopsy.inputs.tile_collection import TileCollection
from vbiopsy.report.heatmap import DEFAULT_HEATMAPS, MOST_HEATMAPS, TileLayout, TileMap, maps_figure
from vbiopsy.report.page import Plot
from vbiopsy.report.saving import save_figure
from vbiopsy.runs.folder import ResultsFolder


def choose_maps(ensemble: Ensemble, asked: Sequence[str] | None) -> list[str]:
    names = list(ensemble.members[0].score_meanings)
    chosen = names[:DEFAULT_HEATMAPS] if asked is None else list(asked)
    unknown = [name for name in chosen if name not in names]
    if unknown:
        raise InputError(f"the model has no score {unknown[0]!r}; it has {some_of(names, 12)}")
    return chosen


def write_maps(
    folder: ResultsFolder,
    read: TileCollection,
    ensemble: Ensemble,
    tiles: Predictions,
    chosen: Sequence[str],
    mpp: float | None,
) -> list[Plot]:
    """heatmaps/<slide>/<score>.png and tiles.geojson for each slide, and the first few for the report."""
    locations = read.locations
    if "slide" not in locations or not chosen:
        return []
    scores = tiles.scores
    spreads = pd.DataFrame(tiles.member_values.std(axis=1), columns=scores.columns)
    stems = file_stems(locations["slide"])
    plots: list[Plot] = []
    for name, rows in locations.groupby("slide", sort=False).indices.items():
        place = read.places[rows[0]]
        assert place.square
        with Slide(place.file, mpp) as slide:
            layout = TileLayout(locations[["x_px", "y_px"]].to_numpy()[rows], place.square[2], read_overview(slide))
        with atomic_folder(folder.claim(f"heatmaps/{stems[name]}")) as maps:
            values = {f"{score} score": scores[score].to_numpy()[rows] for score in chosen}
            write_tile_values(maps / "tiles.geojson", layout.centers_px, layout.side_px, values, slide.bounds[:2])
            for score, stem in file_stems(chosen).items():
                panels = _panels(ensemble, scores[score].iloc[rows], spreads[score].to_numpy()[rows])
                figure = maps_figure(layout, f"{name}: {score}", panels)
                png = save_figure(figure, maps / f"{stem}.png")
                if len(plots) < MOST_HEATMAPS:
                    plots.append(Plot.of(figure, f"{name}, {score}: {len(rows)} tiles.", png))
    return plots


def _panels(ensemble: Ensemble, scores: pd.Series, spread: np.ndarray) -> list[TileMap]:
    meaning = ensemble.members[0].score_meanings[scores.name]
    is_class = any(target.classes and scores.name in target.meanings for target in ensemble.targets)
    if ensemble.spec.rule.combine == "vote" and len(ensemble.members) > 1:
        meaning = meaning.replace("probability of", "share of votes for", 1)
    panels = [TileMap("Score", scores.to_numpy(), Normalize(0, 1) if is_class else Normalize(), "viridis", meaning)]
    if len(ensemble.members) > 1:
        panels.append(TileMap("Disagreement", spread, Normalize(0, 0.25), "magma", "standard deviation of the members"))
    return panels
