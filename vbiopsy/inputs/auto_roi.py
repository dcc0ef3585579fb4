"""`roi` set to `auto`: loading the score that chooses, and writing down what it chose."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from vbiopsy.core.device import pick_device
from vbiopsy.histology.embedder import Embedder
from vbiopsy.histology.extractors import Extractor, load_extractor
from vbiopsy.histology.outlining import write_tumor_outline
from vbiopsy.histology.plan import Item
from vbiopsy.histology.region import Region, region_on
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.tiles import write_tile
from vbiopsy.histology.tumor import Choice, TumorFinder
from vbiopsy.packs.tumor import TumorScore, find_tumor_score
from vbiopsy.report.tumor import ShownChoice
from vbiopsy.runs.invocation import current_invocation
from vbiopsy.runs.tile_store import TileStore
from vbiopsy.scoring.scorers import load_scorers


def load_finder(
    score: TumorScore, settings: HistologySettings, device: str = "cpu", show: Callable[[Choice], None] | None = None
) -> TumorFinder:
    scorers = load_scorers(score.scorers).read_forwards().only([score.name])
    return TumorFinder(
        chooser=str(score),
        space=score.space,
        probabilities=lambda features: scorers.score(features)[:, 0],
        threshold=settings.roi_threshold,
        get_extractor=partial(_extractor, score, device),
        show=show,
    )


def finder_without_pack(item: Item, settings: HistologySettings) -> TumorFinder | None:
    """For a command that needs no pack. None unless the item's annotation is `auto`."""
    return load_finder(find_tumor_score(None, settings), settings) if item.is_auto else None


def tumor_region(slide: Slide, item: Item, settings: HistologySettings) -> Region | None:
    """For a command that cuts tiles of its own size. None for a slide with no annotation."""
    finder = finder_without_pack(item, settings)
    if finder:
        with Embedder(slide, finder.get_extractor(), settings, TileStore(current_invocation().out)) as embedder:
            return finder.on_slide(embedder, item.name)[1]
    return region_on(slide, item.annotation, settings.roi_labels)


def write_choice(choice: Choice, title: str, name: str, place: Callable[[str], Path]) -> ShownChoice:
    """Write annotations/<name>.geojson and thumbnails/<name>.png, each where `place` says."""
    outline = thumbnail = None
    if choice.region:
        outline = f"annotations/{name}.geojson"
        write_tumor_outline(place(outline), choice.region.area, choice.bounds_corner)
    if choice.thumbnail is not None:
        thumbnail = f"thumbnails/{name}.png"
        write_tile(place(thumbnail), choice.thumbnail, synthetic=False)
    return ShownChoice(title, choice.summary, outline, thumbnail)


@lru_cache(maxsize=1)
def _extractor(score: TumorScore, device: str) -> Extractor:
    weights = score.extractor_weights
    return load_extractor(score.space, weights and weights.expanduser()).to(pick_device(device))
