"""`vbiopsy explain cam`: where in real tiles a model finds the evidence for its score."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.counterfactuals.cam import grad_cam
from vbiopsy.apps.explain.counterfactuals.strips import cam_strips
from vbiopsy.apps.explain.inputs import Reader
from vbiopsy.apps.explain.methods.strips import Sheet
from vbiopsy.apps.explain.models import predictor_of
from vbiopsy.apps.explain.options import CamOptions
from vbiopsy.apps.explain.report.counterfactuals import CAM_CAPTION, cam_sections
from vbiopsy.apps.explain.results import Explaining, Explanation
from vbiopsy.core.progress import track
from vbiopsy.core.tables.columns import distinct_names
from vbiopsy.learn.pixels import as_images
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack


@command
def explain_cam(options: CamOptions) -> Explanation:
    options, pack = with_pack(options)
    predictor = predictor_of(options, pack)
    rows: list[tuple[object, ...]] = []

    def sheets() -> Iterator[Sheet]:
        for row, name in enumerate(track(distinct_names(tiles.names), "Mapping")):
            real = tiles.real(row)
            tile = pack.reconstruct(tiles.features[[row]])[0] if real is None else real
            cam = grad_cam(predictor, as_images(tile[None], pack.device), options.cam.layer)
            heat, most, least = cam_strips(predictor, tile, cam)
            hidden = (strip.scores.iloc[1:, 0].mean() for strip in (most, least))
            rows.append((name, most.scores.iloc[0, 0], *hidden, cam.layer))
            yield replace(Sheet.of(name, [heat, most, least], [predictor]), synthetic=real is None)

    with Explaining(options, pack) as folder:
        tiles = folder.noting(Reader.of(options, pack).sample(options.input, options.cam.examples))
        pictures = folder.draw(sheets(), CAM_CAPTION)
        summary = pd.DataFrame(
            rows, columns=["tile", "score", "most_attended_hidden", "least_attended_hidden", "layer"]
        )
        faithful = np.count_nonzero(summary["most_attended_hidden"] < summary["least_attended_hidden"])
        headline = (
            f"Mapped the evidence for {predictor.label} in {len(summary)} tiles. In {faithful}, hiding the most "
            "attended places left a lower score than hiding the least."
        )
        sections = cam_sections(headline, summary, pictures)
        return folder.conclude(f"Where the model finds {predictor.label}", headline, sections, summary, [predictor])
