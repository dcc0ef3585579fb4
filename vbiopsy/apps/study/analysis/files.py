"""The tables and tiles of a study."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.exchange import PatientTiles, StudyInputs
from vbiopsy.core.files import atomic_folder, file_stems
from vbiopsy.core.progress import track
from vbiopsy.encoder.drawing import Keep
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.findings import Findings
from vbiopsy.histology.tiles import write_tile
from vbiopsy.packs.mosaic import as_picture
from vbiopsy.packs.scores import MEANINGS_FILE
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.stats.bootstrap import Estimate

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

SUMMARY_VERSION = 1
MOSAICS = "mosaics"


def write_tables(folder: ResultsFolder, findings: Findings, measured: pd.DataFrame, pack: Pack | None) -> None:
    scores = findings.table("scores")
    evaluation = findings.evaluation
    passed = ~scores.columns.isin(findings.failed_scores)
    intervals = {
        "patient": np.repeat(scores.index, len(passed)),
        "score": np.tile(scores.columns, len(scores)),
        "value": scores.to_numpy(np.float32).ravel(),
        "low": findings.table("low").to_numpy(np.float32).ravel(),
        "high": findings.table("high").to_numpy(np.float32).ravel(),
        "passed_crossval": np.tile(passed, len(scores)),
        "extrapolated": np.repeat(scores.index.isin(findings.out_of_range), len(passed)),
    }
    tables = {
        "features.csv": _keyed(findings.table("features")),
        "scores.csv": _keyed(scores),
        "intervals.csv": pd.DataFrame(intervals),
        "folds.csv": _folds_table(findings),
        "score_status.csv": pd.DataFrame({"score": scores.columns, "passed_crossval": passed}),
    }
    if pack is not None:
        tables["scores_without_generator.csv"] = _keyed(findings.table("vector_scores"))
        tables[MEANINGS_FILE] = pack.score_table
    if evaluation is not None:
        routes = [table.assign(route=route)[["route", *table]] for route, table in evaluation.agreements.items()]
        tables |= {"agreement.csv": evaluation.agreement, "agreement_routes.csv": pd.concat(routes)}
        if evaluation.adjusted is not None:
            tables["agreement_adjusted.csv"] = evaluation.adjusted.agreement
        if findings.manifest.pack is not None:
            tables["real_scores.csv"] = _keyed(evaluation.real_scores)
    if not measured.empty:
        tables["agreement_measured.csv"] = measured.assign(passed_crossval=~measured.score.isin(findings.failed_scores))
    for name, table in tables.items():
        folder.write_table(name, table)
    folder.write_text("summary.json", json.dumps(_summary(findings), indent=1, allow_nan=False) + "\n")


def _folds_table(findings: Findings) -> pd.DataFrame:
    names = findings.folds.index
    return findings.folds.reset_index().assign(
        person=findings.persons.loc[names].to_numpy(),
        extrapolated=names.isin(findings.out_of_range),
        trained_the_model=names.isin(findings.seen_in_training),
    )


def _keyed(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(np.float32).reset_index(allow_duplicates=True)


def _summary(findings: Findings) -> dict[str, object]:
    evaluation = findings.evaluation
    counts = {
        "format": "vbiopsy summary",
        "version": SUMMARY_VERSION,
        "n_patients": len(findings.folds) if evaluation is None else evaluation.n_patients,
        "n_paired": findings.n_paired,
        "n_predicted": len(findings.folds),
        "n_out_of_range": len(findings.out_of_range),
        "n_scores": len(findings.manifest.score_names),
        "n_significant": findings.n_significant,
        "pack": findings.manifest.pack and findings.manifest.pack.name,
        "mosaic_tiles": findings.manifest.mosaic_tiles,
    }
    return counts | ({"validation": "none", "l1": {}} if evaluation is None else _statistics(evaluation))


def _statistics(evaluation: Evaluation) -> dict[str, object]:
    def with_intervals(name: str, estimates: Mapping[str, Estimate]) -> dict[str, object]:
        values = {key: estimate.value for key, estimate in estimates.items()}
        return {name: values, f"{name}_ci": {key: astuple(estimate)[1:] for key, estimate in estimates.items()}}

    adjusted = evaluation.adjusted
    return {
        "validation": "cross-validation" if evaluation.cross_validated else "external",
        "target_scaling": evaluation.scaling,
        "p_overall": evaluation.overall_p,
        "adjusted": adjusted
        and {"for": adjusted.confounders, "n_significant": adjusted.n_significant, "p_overall": adjusted.overall_p},
        "interval_coverage": None if np.isnan(evaluation.coverage) else evaluation.coverage,
        **with_intervals("l1", evaluation.l1),
        **with_intervals("l1_ratio", evaluation.l1_ratio),
        **with_intervals("distances", evaluation.distances),
        **with_intervals("mean_r", evaluation.mean_r),
    }


def _stems(inputs: StudyInputs) -> dict[str, str]:
    return file_stems([*inputs.cohort.index, *inputs.radiomics.index])


def mosaic_keeper(waiting: Path, inputs: StudyInputs) -> Keep:
    """Mosaics are saved as they are scored, and become an output only once the study has succeeded."""
    stems = _stems(inputs)
    return lambda name, tiles: write_tile(waiting / f"{stems[name]}.png", as_picture(tiles), synthetic=True)


def write_mosaics(folder: ResultsFolder, waiting: Path, findings: Findings, inputs: StudyInputs) -> None:
    stems = _stems(inputs)
    if findings.manifest.mosaic_tiles > 1 and len(findings.folds):
        with atomic_folder(folder.claim(MOSAICS)) as temporary:
            for name in findings.folds.index:
                shutil.copyfile(waiting / f"{stems[name]}.png", temporary / f"{stems[name]}.png")


def write_tiles(folder: ResultsFolder, findings: Findings, pack: Pack, inputs: StudyInputs) -> dict[str, PatientTiles]:
    stems = _stems(inputs)
    root = folder.claim("tiles")
    tiles = {}
    rows = [(part, row) for part in findings.biopsies for row in range(len(part.names))]
    with atomic_folder(root) as temporary:
        for part, row in track(rows, "Drawing tiles"):
            stem = stems[part.names[row]]
            spread = part.uncertainty
            compatible = [f"compatible/{stem}-{number + 1}.png" for number in range(len(spread.compatible))]
            within = [f"within-tumor/{stem}-{number + 1}.png" for number in range(len(spread.within_tumor))]
            others = part.features[row] + np.vstack([spread.compatible, spread.within_tumor])
            # As in a mosaic, the others' neighbors never change, so they can share a batch.
            drawn = [*pack.reconstruct(part.features[[row]]), *pack.reconstruct(others, together=True)]
            for name, tile in zip([f"{stem}.png", *compatible, *within], drawn, strict=True):
                write_tile(temporary / name, tile, synthetic=True)
            tiles[part.names[row]] = PatientTiles(
                virtual=root / f"{stem}.png",
                compatible=tuple(root / name for name in compatible),
                within_tumor=tuple(root / name for name in within),
                mosaic=folder.path / MOSAICS / f"{stem}.png" if findings.manifest.mosaic_tiles > 1 else None,
            )
    return dict(sorted(tiles.items()))
