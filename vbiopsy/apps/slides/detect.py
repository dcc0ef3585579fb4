"""`vbiopsy detect`: outline the tumor on slides, in annotation files that serve as a cohort's `roi`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.colors import Normalize

from vbiopsy.apps.slides.heatmaps import bounds_corner, tile_layout
from vbiopsy.apps.slides.options import DetectOptions
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import file_stems
from vbiopsy.histology.outlining import beside, outline_tiles, write_tile_values, write_tumor_outline
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.report.heatmap import MOST_HEATMAPS, TileMap, attention_map, maps_figure
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Plot, Section, Table, Text
from vbiopsy.report.saving import save_figure
from vbiopsy.report.words import counted
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status, status_table
from vbiopsy.scoring.detector import load_detector

ANNOTATIONS = "annotations"
_COLUMNS = ["slide", "tumor", "tiles", "tumor_tiles", "tumor_mm2", "roi"]


@dataclass(frozen=True, eq=False)
class DetectResult(Result):
    annotations: Path
    """The folder to give as `roi`."""
    slides: pd.DataFrame
    sections: tuple[Section, ...]


@command
def detect(options: DetectOptions) -> DetectResult:
    options, pack = with_pack(options)
    model = load_detector(options.detector, pack.device)
    pack.space.require_same(model.space, ours="the pack", theirs="the detector")
    specimens = Specimens(options.slides, pack, options.config.histology, out=options.out, mpp=options.mpp)
    if not specimens.pooled:
        raise InputError(f"{options.slides} holds no slides or bags, and only those have places to outline")
    stems = file_stems(specimens.found.names)
    files = specimens.found.by_name

    with Results(options, "slides.csv") as folder:
        rows = []
        plots: list[Plot] = []
        for specimen in specimens:
            name = specimen.name
            layout = tile_layout(specimen)
            if layout is None:
                why = "the bag has no positions on one slide; give the slide itself, or for STAMP's bags its --mpp"
                specimens.statuses[-1] = Status(name, "failed", "histology", why)
                continue
            found = model.score_bag(specimen.features)
            tumor = (found.tile_scores[:, 0] > options.threshold) & (found.scores[0] > options.threshold)
            area = outline_tiles(layout.centers_px[tumor], layout.side_px)
            roi = ""
            if tumor.any():
                roi = f"{ANNOTATIONS}/{beside(name, specimens.found.stem(files[name]))}.geojson"
                write_tumor_outline(folder.claim(roi), area, bounds_corner(specimen))
            values = {"tumor attention": found.attention[:, 0], "tumor score": found.tile_scores[:, 0]}
            for_qupath = folder.claim(f"heatmaps/{stems[name]}.tiles.geojson")
            write_tile_values(for_qupath, layout.centers_px, layout.side_px, values, bounds_corner(specimen))
            area_mm2 = tumor.sum() * pack.space.tile_um**2 / 1e6
            rows.append((name, float(found.scores[0]), len(tumor), int(tumor.sum()), area_mm2, roi))
            tiles = TileMap(
                "Each tile alone", found.tile_scores[:, 0], Normalize(0, 1), "viridis", "probability of tumor", area
            )
            figure = maps_figure(
                layout, f"{name}: tumor = {found.scores[0]:.3g}", [attention_map(found.attention[:, 0]), tiles]
            )
            png = save_figure(figure, folder.claim(f"heatmaps/{stems[name]}.png"))
            if len(plots) < MOST_HEATMAPS:
                plots.append(Plot.of(figure, f"{name}: {tumor.sum()} of {len(tumor)} tiles are outlined.", png))
        table = pd.DataFrame(rows, columns=_COLUMNS)
        folder.write_table("slides.csv", table)
        about = (
            f"Tiles above {options.threshold:g} are outlined, on slides that are above it too. The outlines are "
            "model-labelled: look at them, or correct a copy in QuPath, before they serve as `roi`. The folder "
            "heatmaps holds every slide's map, also as tiles for QuPath."
        )
        caption = "Tumor is the probability that the slide holds any."
        sections = (
            Section("Tumor regions", [Text(about), Table(table.drop(columns="roi"), caption), *plots]),
            input_section(pack, status_table(specimens.statuses), specimens.notes),
        )
        folder.finish("Detected tumor", sections, pack_notices(pack.manifest), specimens.statuses)
    outlined = table["tumor_tiles"] > 0
    headline = f"Outlined tumor on {outlined.sum()} of {counted(len(table), 'slide')}, in {folder.path / ANNOTATIONS}."
    if not outlined.all():
        headline += f" None on {some_of(table['slide'][~outlined])}; if there is some, lower --threshold."
    return DetectResult(folder.path, headline, specimens.failures, folder.path / ANNOTATIONS, table, sections)
