"""`vbiopsy classify`: a saved ensemble or classifier on new tiles or slides, judged against labels if there are any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers import results
from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.model import Ensemble, load_ensemble
from vbiopsy.apps.classifiers.maps import choose_maps, write_maps
from vbiopsy.apps.classifiers.options import ClassifyOptions
from vbiopsy.apps.classifiers.report import ensemble as words
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.classifiers.trained_on import seen_among
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.file_table import describe_files
from vbiopsy.inputs.labelled_tiles import GroupedTiles, read_grouped_tiles
from vbiopsy.inputs.labels import labels_for
from vbiopsy.inputs.options import wanted_heatmaps
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.report.page import Section, Table, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results

_MOST_COLUMNS = 8


@dataclass(frozen=True, eq=False)
class ClassifyResult(Result):
    scores: pd.DataFrame
    """One row a patient or slide."""
    calls: pd.DataFrame
    tile_scores: pd.DataFrame
    performance: pd.DataFrame
    """Empty without labels."""
    sections: tuple[Section, ...]


@command
def classify(options: ClassifyOptions) -> ClassifyResult:
    ensemble = load_ensemble(options.classifier, options.device)
    found = find_images(options.input, options.out)
    spec = ensemble.members[0].spec
    heatmaps = wanted_heatmaps(options.heatmaps, options.no_heatmaps)
    mapped = choose_maps(ensemble, heatmaps)
    tile_um = options.tile_um or spec.tile_um
    is_cut = found.kind == "slide" or options.mpp
    if is_cut and not tile_um:
        raise InputError(
            f"{options.classifier} does not record how much tissue a tile shows; give its side with --tile-um"
        )
    if heatmaps and not is_cut:
        raise InputError(
            f"heat maps need slides, and {options.input} holds tiles; give their --mpp, or leave --heatmap out"
        )
    files = describe_files(found, options.labels, options.group)
    labels_for(ensemble.targets, files.rows)  # a fault in the table is refused before any slide is read

    with Results(options, *results.VERDICT_FILES) as folder:
        cutting = Cutting(tile_px=spec.tile_px, tile_um=tile_um, mpp=options.mpp, roi=options.roi, max_tiles=None)
        config = options.config
        read = read_grouped_tiles(found, files, cutting, config.histology, config.seed, keep_copies=True)
        known = list(seen_among(ensemble.spec.patients, read.group_names))
        verdicts = ensemble.judge(read.tiles, _cases(read, ensemble, known))
        tiles, pooled = verdicts
        results.write_verdicts(folder, verdicts, read)
        about = "The model and its thresholds are as they were saved; nothing was fitted to these patients."
        performance, assessed = results.assess(folder, verdicts, "Against the labels", about)
        plots = write_maps(folder, read, ensemble, tiles, mapped, options.mpp)
        folder.settle(tile_um=tile_um)

        shown = pd.concat([pooled.called_classes, pooled.scores], axis=1).iloc[:, :_MOST_COLUMNS]
        maps = Text("Each tile is scored on its own. The folder heatmaps holds every slide's maps.")
        methods = [f"The model in {options.classifier.name}, on {spec.backbone}."]
        sections = (
            *assessed,
            Section("Scores", [Table(shown.reset_index(allow_duplicates=True), "From calls.csv and scores.csv.")]),
            *([Section("Heat maps", [maps, *plots])] if plots else []),
            *results.closing_sections(read, ensemble, pooled.level, methods),
        )
        seen = (
            f"{len(known)} of these patients ({some_of(known, 3)}) were in its training, which flatters their scores, "
            "so they are not judged against labels. If they are other people of the same names, rename them."
        )
        notices = [seen] if known else []
        folder.finish("Classification", sections, notices, read.statuses)
    sentences = [f"Classified {len(read):,} tiles."]
    if len(performance):
        sentences.append(f"Against the labels: {words.performance_headline(performance)}.")
    elif options.labels and not known:
        wanted = some_of(target.name for target in ensemble.targets)
        sentences.append(
            f"They were not judged: {options.labels.name} has no column {wanted} with the model's classes."
        )
    return ClassifyResult(
        folder.path,
        " ".join([*sentences, *notices]),
        read.failures,
        pooled.scores,
        pooled.called_classes,
        tiles.scores,
        performance,
        sections,
    )


def _cases(read: GroupedTiles, ensemble: Ensemble, trained_on: Sequence[str]) -> Cases:
    """Tiles are pooled as they were when the thresholds were fixed. Training patients and copies are not judged."""
    truth = labels_for(ensemble.targets, read.table).values
    truth[np.isin(read.groups, trained_on) | read.copies] = np.nan
    return Cases.of(np.array(read.names), read.groups, results.slides_of(read), truth, ensemble.spec.unit)
