"""`vbiopsy detect`: outline the tumor on slides, in annotation files that serve as a cohort's `roi`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.colors import Normalize
from pydantic import Field

from vbiopsy.apps.slides.heatmaps import tile_layout
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import file_stems
from vbiopsy.core.settings import Settings, checked_options
from vbiopsy.histology.outlining import outline_tiles, write_tumor_outline
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.report.heatmap import MOST_HEATMAPS, TileMap, attention_map, maps_figure
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Plot, Section, Table, Text, render_page
from vbiopsy.report.saving import save_figure
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.pack_choice import open_pack
from vbiopsy.runs.status import Status, status_table, write_status
from vbiopsy.scoring.detector import THRESHOLD, load_detector

ANNOTATIONS = "annotations"
_COLUMNS = ["slide", "tumor", "tiles", "tumor_tiles", "tumor_mm2", "roi"]


class DetectionSettings(Settings):
    threshold: float = Field(THRESHOLD, gt=0, lt=1)


@dataclass(frozen=True)
class DetectResult:
    folder: Path
    annotations: Path
    """The folder to give as `roi`."""
    slides: pd.DataFrame
    sections: tuple[Section, ...]
    headline: str
    failures: tuple[str, ...]


@command
def detect(
    slides: Path | str,
    *,
    detector: Path | str,
    out: Path | str,
    threshold: float | None = None,
    mpp: float | None = None,
    pack: Path | str | None = None,
    config: ConfigSource = None,
    device: str | None = None,
) -> DetectResult:
    """Outline the tiles above `threshold`, on slides that are above it too. The others get no annotation file."""
    config = resolve_config(config, pack=pack, device=device)
    settings = checked_options(DetectionSettings, "detect", threshold=threshold)
    least = settings.threshold
    config, opened = open_pack(config, out)
    model = load_detector(detector, opened.device)
    opened.space.require_same(model.space, ours="the pack", theirs="the detector")
    specimens = Specimens(slides, opened, config.histology, out=out, mpp=mpp)
    if not specimens.pooled:
        raise InputError(f"{slides} holds no slides or bags, and only those have places to outline")
    stems, files = (
        file_stems(specimens.found.names),
        dict(zip(specimens.found.names, specimens.found.files, strict=True)),
    )

    with ResultsFolder(out, "detect") as folder:
        for name in ("slides.csv", "status.csv", "config.yaml"):
            folder.check(name)
        rows, plots = [], list[Plot]()
        for specimen in specimens:
            name, layout = specimen.name, tile_layout(specimen)
            if layout is None or specimen.bag is None:
                why = "the bag has no positions on one slide; give the slide itself, or for STAMP's bags its --mpp"
                specimens.statuses[-1] = Status(name, "failed", "histology", why)
                continue
            found = model.score_bag(specimen.features)
            tumor = (found.tile_scores[:, 0] > least) & (found.scores[0] > least)
            area, roi = outline_tiles(layout.centers_px[tumor], layout.side_px), ""
            if tumor.any():
                # Named as the slide is, and in a folder like the slide's where two have one name.
                own = Path(name).parent / specimens.found.stem(files[name])
                roi = f"{ANNOTATIONS}/{own.as_posix()}.geojson"
                write_tumor_outline(folder.claim(roi), area, specimen.bag.origins[0].bounds_corner or (0, 0))
            area_mm2 = tumor.sum() * opened.space.tile_um**2 / 1e6
            rows.append((name, float(found.scores[0]), len(tumor), int(tumor.sum()), area_mm2, roi))
            tiles = TileMap(
                "Each tile alone", found.tile_scores[:, 0], Normalize(0, 1), "viridis", "probability of tumor", area
            )
            figure = maps_figure(
                layout, f"{name}: tumor = {found.scores[0]:.3g}", [attention_map(found.attention[:, 0]), tiles]
            )
            save_figure(figure, folder.claim(f"heatmaps/{stems[name]}.png"))
            if len(plots) < MOST_HEATMAPS:
                plots.append(Plot.of(figure, f"{name}: {tumor.sum()} of {len(tumor)} tiles are outlined."))
        table = pd.DataFrame(rows, columns=_COLUMNS)
        folder.write_table("slides.csv", table)
        write_status(folder, specimens.statuses)
        write_config(folder, config, settings)
        about = (
            f"Tiles above {least:g} are outlined, on slides that are above it too. The outlines are "
            "model-labelled: look at them, or correct a copy in QuPath, before they serve as `roi`. The folder "
            "heatmaps holds every slide's map."
        )
        caption = "Tumor is the probability that the slide holds any."
        sections = (
            Section("Tumor regions", [Text(about), Table(table.drop(columns="roi"), caption), *plots]),
            input_section(opened, status_table(specimens.statuses), specimens.notes),
        )
        folder.write_text("report.html", render_page("Detected tumor", sections, pack_notices(opened.manifest)))
    outlined = table["tumor_tiles"] > 0
    headline = f"Outlined tumor on {outlined.sum()} of {len(table)} slides, in {folder.path / ANNOTATIONS}."
    if not outlined.all():
        headline += f" None on {some_of(table['slide'][~outlined])}; if there is some, lower --threshold."
    return DetectResult(folder.path, folder.path / ANNOTATIONS, table, sections, headline, specimens.failures)
