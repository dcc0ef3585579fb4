"""`vbiopsy classify`: a saved ensemble or classifier on new tiles or slides, judged against labels if there are any."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers import results
from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.model import Ensemble, load_ensemble, patient_digest
from vbiopsy.apps.classifiers.maps import choose_maps, write_maps
from vbiopsy.apps.classifiers.report import ensemble as words
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import checked_options
from vbiopsy.inputs.file_table import describe_files
from vbiopsy.inputs.labelled_tiles import GroupedTiles, read_grouped_tiles
from vbiopsy.inputs.labels import labels_for
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.report.page import Section, Table, Text, render_page
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.status import write_status

_MOST_COLUMNS = 8


@dataclass(frozen=True)
class ClassifyResult:
    folder: Path
    scores: pd.DataFrame
    """One row a patient or slide."""
    calls: pd.DataFrame
    tile_scores: pd.DataFrame
    performance: pd.DataFrame
    """Empty without labels."""
    sections: tuple[Section, ...]
    headline: str
    failures: tuple[str, ...]


@command
def classify(
    input: Path | str,
    *,
    classifier: Path | str,
    out: Path | str,
    labels: Path | str | None = None,
    group: str | None = None,
    heatmaps: str | Sequence[str] | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    tile_um: float | None = None,
    config: ConfigSource = None,
    device: str | None = None,
) -> ClassifyResult:
    """The thresholds are those fixed in training. `heatmaps` names the scores to map; by default the first two."""
    config = resolve_config(config, device=device)
    ensemble, found = load_ensemble(classifier, config.device), find_images(input, out)
    spec, mapped = ensemble.members[0].spec, choose_maps(ensemble, heatmaps)
    cutting = checked_options(
        Cutting, "classify", tile_px=spec.tile_px, tile_um=tile_um or spec.tile_um, mpp=mpp, roi=roi
    )
    if found.kind == "slide" or mpp:
        if not cutting.tile_um:
            raise InputError(f"{classifier} does not record how much tissue a tile shows; give its side with --tile-um")
    elif heatmaps:
        raise InputError(f"heat maps need slides, and {input} holds tiles; give their --mpp, or leave --heatmap out")
    files = describe_files(found, labels, group)
    labels_for(ensemble.targets, files.rows)  # a fault in the table is refused before any slide is read

    with ResultsFolder(out, "classify") as folder:
        for name in results.VERDICT_FILES:
            folder.check(name)
        every_tile = cutting.model_copy(update={"max_tiles": None})
        read = read_grouped_tiles(found, files, every_tile, config.histology, config.seed, keep_copies=True)
        trained_as = read.known_as(lambda name: patient_digest(name) in ensemble.spec.patients)
        known = sorted(set(read.groups[trained_as != ""]))
        tiles, pooled = ensemble.judge(read.tiles, _cases(read, ensemble, known))
        results.write_verdicts(folder, tiles, pooled, read)
        about = "The model and its thresholds are as they were saved; nothing was fitted to these patients."
        assessment = results.assess(folder, tiles, pooled, "Against the labels", about)
        plots = write_maps(folder, read, ensemble, tiles, mapped, mpp)
        write_status(folder, read.statuses)
        write_config(folder, config, cutting)

        shown = pd.concat([pooled.called_classes, pooled.scores], axis=1).iloc[:, :_MOST_COLUMNS]
        maps = Text("Each tile is scored on its own. The folder heatmaps holds every slide's maps.")
        methods = [f"The model in {Path(classifier).name}, on {spec.backbone}.", words.describe_rule(ensemble)]
        sections = (
            *assessment.sections,
            Section("Scores", [Table(shown.reset_index(allow_duplicates=True), "From calls.csv and scores.csv.")]),
            *([Section("Heat maps", [maps, *plots])] if plots else []),
            *results.closing_sections(read, methods, words.threshold_blocks(ensemble.spec.rule, pooled.level)),
        )
        seen = (
            f"{len(known)} of these patients ({some_of(known, 3)}) were in its training, which flatters their scores, "
            "so they are not judged against labels. If they are other people of the same names, rename them."
        )
        folder.write_text("report.html", render_page("Classification", sections, [seen] if known else ()))
    sentences = [f"Classified {len(read):,} tiles."]
    if len(assessment.performance):
        sentences.append(f"Against the labels: {words.performance_headline(assessment.performance)}.")
    elif labels and not known:
        wanted = some_of(target.name for target in ensemble.targets)
        sentences.append(f"They were not judged: {Path(labels).name} has no column {wanted} with the model's classes.")
    headline = " ".join(sentences + [seen] * bool(known))
    return ClassifyResult(
        folder.path,
        pooled.scores,
        pooled.called_classes,
        tiles.scores,
        assessment.performance,
        sections,
        headline,
        read.failures,
    )


def _cases(read: GroupedTiles, ensemble: Ensemble, trained_on: Sequence[str]) -> Cases:
    """Tiles are pooled as they were when the thresholds were fixed. Training patients and copies are not judged."""
    slides, truth = results.slides_of(read), labels_for(ensemble.targets, read.table).values
    truth[np.isin(read.groups, trained_on) | read.copies] = np.nan
    by_slide = ensemble.spec.unit == "slide" and slides is not None
    units = slides if slides is not None and by_slide else read.groups
    return Cases.pooled_by("slide" if by_slide else "patient", np.array(read.names), units, read.groups, truth)
