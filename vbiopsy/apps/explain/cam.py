"""`vbiopsy explain cam`: where in real tiles a model finds the evidence for its score."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.counterfactuals.settings import CamSettings
from vbiopsy.apps.explain.counterfactuals.strips import cam_of_tile, cam_strips
from vbiopsy.apps.explain.inputs import Reader
from vbiopsy.apps.explain.methods.predictors import TorchModel
from vbiopsy.apps.explain.methods.strips import Sheet
from vbiopsy.apps.explain.models import Classifier, choose_predictor
from vbiopsy.apps.explain.report.counterfactuals import CAM_CAPTION, cam_sections
from vbiopsy.apps.explain.results import Explanation, Page, check_outputs, conclude
from vbiopsy.apps.explain.sheets import write_sheets
from vbiopsy.core.progress import track
from vbiopsy.core.settings import checked_options
from vbiopsy.core.tables.columns import distinct_names
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.pack_choice import open_pack


@command
def explain_cam(
    input: Path | str,
    *,
    out: Path | str,
    score: str | None = None,
    classifier: Classifier | None = None,
    model: TorchModel | None = None,
    positive: str | None = None,
    pack: Path | str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> Explanation:
    """Grad-CAM of tiles at the pack's size; a vector stands for its drawn tile. Further keywords are `CamSettings`."""
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    settings = checked_options(CamSettings, "explain cam", **options)
    config, opened = open_pack(config, out)
    predictor = choose_predictor(opened, score=score, classifier=classifier, model=model, positive=positive)
    rows: list[tuple[object, ...]] = []

    def sheets() -> Iterator[Sheet]:
        for row, name in enumerate(track(distinct_names(tiles.names), "Mapping")):
            real = tiles.real(row)
            tile = opened.reconstruct(tiles.features[[row]])[0] if real is None else real
            cam = cam_of_tile(predictor, tile, settings.layer)
            heat, most, least = cam_strips(predictor, tile, cam)
            hidden = (strip.scores.iloc[1:, 0].mean() for strip in (most, least))
            rows.append((name, most.scores.iloc[0, 0], *hidden, cam.layer))
            yield replace(Sheet.of(name, [heat, most, least], [predictor]), synthetic=real is None)

    with ResultsFolder(out, "explain cam") as folder:
        check_outputs(folder)
        tiles = Reader(opened, config, out, roi, mpp).sample(input, settings.examples)
        written = write_sheets(folder, sheets(), CAM_CAPTION)
        summary = pd.DataFrame(
            rows, columns=["tile", "score", "most_attended_hidden", "least_attended_hidden", "layer"]
        )
        faithful = np.count_nonzero(summary["most_attended_hidden"] < summary["least_attended_hidden"])
        headline = (
            f"Mapped the evidence for {predictor.name} in {len(summary)} tiles. In {faithful}, hiding the most "
            "attended places left a lower score than hiding the least."
        )
        sections = cam_sections(headline, summary, written.blocks)
        page = Page(f"Where the model finds {predictor.name}", headline, sections, tiles.statuses, tiles.notes)
        return conclude(folder, config, settings, opened, [predictor], written, summary, page)
