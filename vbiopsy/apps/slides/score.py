"""`vbiopsy score`: a pack's scores for feature vectors, tiles, slides or bags."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.heatmaps import choose_scores, tile_layout, write_heatmaps
from vbiopsy.apps.slides.report.scores import heatmaps_section, scores_section
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder, file_stems
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.packs.pack import Pack
from vbiopsy.packs.scores import ALL_TISSUES, MEANINGS_FILE, names_for_tissue
from vbiopsy.report.heatmap import MOST_HEATMAPS
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Plot, render_page
from vbiopsy.runs.config import ConfigSource, resolve_config, write_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.pack_choice import open_pack
from vbiopsy.runs.status import status_table, write_status

_IDENTIFIER = {"table": "patient", "tile": "tile", "slide": "slide", "bag": "slide"}


@dataclass(frozen=True)
class ScoreResult:
    folder: Path
    scores: pd.DataFrame
    """One row for each row of a table, tile, slide or bag."""
    headline: str
    failures: tuple[str, ...]


@command
def score(
    input: Path | str,
    *,
    out: Path | str,
    pack: Path | str | None = None,
    tissue: str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    heatmaps: Sequence[str] | None = None,
    config: ConfigSource = None,
    device: str | None = None,
) -> ScoreResult:
    """The tiles of a slide or bag are pooled by attention. `heatmaps` names scores to map; by default the first two."""
    config = resolve_config(config, pack=pack, tissue=tissue, device=device)
    config, opened = open_pack(config, out)
    opened = opened.with_scores(names_for_tissue(opened.scores, config.tissue or ALL_TISSUES))
    if not opened.score_names:
        raise InputError(f"the pack {opened.name} has no scorers; add some with `vbiopsy train scorers`")
    specimens = Specimens(input, opened, config.histology, out=out, roi=roi, mpp=mpp)
    mapped = choose_scores(opened, [heatmaps] if isinstance(heatmaps, str) else heatmaps)
    if heatmaps and not specimens.pooled:
        raise InputError(f"heat maps need slides or bags, and {input} holds neither; leave --heatmap out")
    with ResultsFolder(out, "score") as folder:
        for name in ("scores.csv", MEANINGS_FILE, "status.csv", "config.yaml"):
            folder.check(name)
        plots: list[Plot] = []
        if specimens.pooled:
            scores, plots = _score_bags(specimens, opened, mapped, folder)
        else:
            (specimen,) = specimens
            scores = opened.score(pd.DataFrame(specimen.features, list(specimen.row_names)))
        scores.index.name = _IDENTIFIER[specimens.kind]
        folder.write_table("scores.csv", scores.reset_index(allow_duplicates=True))
        folder.write_table(MEANINGS_FILE, opened.score_table)
        write_status(folder, specimens.statuses)
        write_config(folder, config)
        sections = [
            scores_section(scores, pooled=specimens.pooled),
            meanings_section(opened.score_table),
            *([heatmaps_section(plots)] if plots else []),
            input_section(opened, status_table(specimens.statuses), specimens.notes),
        ]
        folder.write_text("report.html", render_page("Scores", sections, pack_notices(opened.manifest)))
    unit = "row" if specimens.kind == "table" else specimens.kind
    headline = f"Scored {len(scores)} {unit}{'s' * (len(scores) != 1)} with {opened.name} ({scores.shape[1]} scores)."
    return ScoreResult(folder.path, scores, headline, specimens.failures)


def _score_bags(
    specimens: Specimens, pack: Pack, mapped: list[str], folder: ResultsFolder
) -> tuple[pd.DataFrame, list[Plot]]:
    pooled, means, stems = {}, {}, file_stems(specimens.found.names)
    plots: list[Plot] = []
    for specimen in specimens:
        scores = pack.scorers.score_bag(specimen.features)
        pooled[specimen.name] = scores.scores
        means[specimen.name] = specimen.features.mean(axis=0, dtype=np.float64)
        if mapped and (layout := tile_layout(specimen)):
            with atomic_folder(folder.claim(f"heatmaps/{stems[specimen.name]}")) as maps:
                plots += write_heatmaps(maps, specimen.name, layout, scores, pack, mapped, MOST_HEATMAPS - len(plots))
    if mapped and not plots:
        specimens.notes.append("There are no heat maps: no bag holds the positions of its tiles on one slide.")
    of_means = pack.score(pd.DataFrame.from_dict(means, orient="index")).rename_axis(_IDENTIFIER[specimens.kind])
    folder.write_table("mean_vector_scores.csv", of_means.reset_index(allow_duplicates=True))
    return pd.DataFrame.from_dict(pooled, orient="index", columns=list(pack.score_names)), plots
