"""`vbiopsy score`: a pack's scores for feature vectors, tiles, slides or bags."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.heatmaps import choose_scores, tile_layout, write_heatmaps
from vbiopsy.apps.slides.options import ScoreOptions
from vbiopsy.apps.slides.report.scores import heatmaps_section, scores_section
from vbiopsy.apps.slides.resuming import SlideRecord, each_slide, forget_slides
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder, file_stems
from vbiopsy.inputs.options import wanted_heatmaps
from vbiopsy.inputs.specimens import Specimen, Specimens
from vbiopsy.packs.scores import ALL_TISSUES, MEANINGS_FILE, names_for_tissue
from vbiopsy.report.heatmap import MOST_HEATMAPS
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Plot
from vbiopsy.report.tumor import tumor_sections
from vbiopsy.report.words import counted
from vbiopsy.runs.command import command
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import status_table

_IDENTIFIER = {"table": "patient", "tile": "tile", "slide": "slide", "bag": "slide"}


@dataclass(frozen=True, eq=False)
class ScoreResult(Result):
    scores: pd.DataFrame
    """One row for each row of a table, tile, slide or bag."""


class _Scored(SlideRecord):
    scores: list[float]
    mean: list[float]
    plots: list[tuple[str, int, str, int]]
    """The first fields of each `Plot`."""


@command
def score(options: ScoreOptions) -> ScoreResult:
    options, pack = with_pack(options)
    pack = pack.with_scores(names_for_tissue(pack.scores, options.tissue or ALL_TISSUES))
    if not pack.score_names:
        raise InputError(f"the pack {pack.name} has no scorers; add some with `vbiopsy train scorers`")
    settings = options.config.histology
    specimens = Specimens(options.input, pack, settings, out=options.out, roi=options.roi, mpp=options.mpp)
    heatmaps = wanted_heatmaps(options.heatmaps, options.no_heatmaps)
    mapped = choose_scores(pack, heatmaps)
    if heatmaps and not specimens.pooled:
        raise InputError(f"heat maps need slides or bags, and {options.input} holds neither; leave --heatmap out")
    with Results(options, "scores.csv", MEANINGS_FILE) as folder:
        specimens.write_choices_to(folder)
        plots: list[Plot] = []
        if specimens.pooled:
            scores, plots = _score_bags(specimens, mapped, folder, options.config)
        else:
            (specimen,) = specimens
            scores = pack.score(pd.DataFrame(specimen.features, list(specimen.row_names)))
        scores.index.name = _IDENTIFIER[specimens.kind]
        folder.write_table("scores.csv", scores.reset_index(allow_duplicates=True))
        folder.write_table(MEANINGS_FILE, pack.score_table)
        sections = [
            scores_section(scores, pooled=specimens.pooled),
            meanings_section(pack.score_table),
            *tumor_sections(specimens.choices, folder.path),
            *([heatmaps_section(plots)] if plots else []),
            input_section(pack, status_table(specimens.statuses), specimens.notes),
        ]
        folder.finish("Scores", sections, pack_notices(pack.manifest), specimens.statuses)
        forget_slides(folder)  # A patient who is later withdrawn must not linger there.
    unit = "row" if specimens.kind == "table" else specimens.kind
    headline = f"Scored {counted(len(scores), unit)} with {pack.name} ({counted(scores.shape[1], 'score')})."
    return ScoreResult(folder.path, headline, specimens.failures, scores)


def _score_bags(
    specimens: Specimens, mapped: list[str], folder: ResultsFolder, config: Config
) -> tuple[pd.DataFrame, list[Plot]]:
    pack = specimens.pack
    stems = file_stems(specimens.found.names)
    plots: list[Plot] = []

    def most_plots() -> int:
        return min(len(mapped), MOST_HEATMAPS - len(plots))

    def score_one(specimen: Specimen, _: Path) -> _Scored:
        scores = pack.scorers.score_bag(specimen.features)
        layout = tile_layout(specimen) if mapped else None
        shown = []
        if layout:
            with atomic_folder(folder.claim(f"heatmaps/{stems[specimen.name]}")) as maps:
                shown = write_heatmaps(maps, specimen, layout, scores, pack, mapped, most_plots())
        return _Scored(
            scores=scores.scores.tolist(),
            mean=specimen.features.mean(axis=0, dtype=np.float64).tolist(),
            plots=[(plot.uri, plot.width_px, plot.caption, plot.least_px) for plot in shown],
        )

    def depends_on(name: str) -> object:
        return stems[name], mapped, most_plots()

    pooled = {}
    means = {}
    for slide in each_slide(specimens, folder, config, score_one, _Scored, depends_on):
        pooled[slide.name] = np.array(slide.record.scores, np.float32)
        means[slide.name] = np.array(slide.record.mean)
        plots += [Plot(*fields) for fields in slide.record.plots]
    if mapped and not plots:
        specimens.notes.append("There are no heat maps: no bag holds the positions of its tiles on one slide.")
    of_means = pack.score(pd.DataFrame.from_dict(means, orient="index")).rename_axis(_IDENTIFIER[specimens.kind])
    folder.write_table("mean_vector_scores.csv", of_means.reset_index(allow_duplicates=True))
    return pd.DataFrame.from_dict(pooled, orient="index", columns=list(pack.score_names)), plots
