"""Cross-validating a table of radiomics against a table of histology features."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from vbiopsy.apps.study.analysis.exchange import StudyResult
from vbiopsy.apps.study.analysis.study import run_study
from vbiopsy.apps.study.analysis.tables import read_perturbed, read_study_tables
from vbiopsy.apps.study.report.patients import virtual_picture
from vbiopsy.core.errors import InputError
from vbiopsy.histology.tiles import read_tile
from vbiopsy.packs.pack import Pack
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Card, Cards, Picture, Section, Text, render_page
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.pack_choice import open_pack, recorded_pack
from vbiopsy.runs.status import Status, status_table, write_status

MOST_PATIENTS_PICTURED = 60


@dataclass(frozen=True)
class CrossvalResult:
    folder: Path
    study: StudyResult
    failures: tuple[str, ...]
    notes: tuple[str, ...]
    """Which rows and columns of the tables were used."""

    @property
    def headline(self) -> str:
        return self.study.headline

    @property
    def agreement(self) -> pd.DataFrame:
        return self.study.agreement

    @property
    def summary(self) -> dict[str, Any]:
        return json.loads((self.folder / "summary.json").read_bytes())


@command
def crossval(
    radiomics: str | Path,
    histology: str | Path,
    *,
    out: str | Path,
    pack: str | Path | None = None,
    tissue: str | None = None,
    cohort: str | Path | None = None,
    perturbed: Sequence[str | Path] = (),
    extrapolate: bool = False,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **validation: object,
) -> CrossvalResult:
    """Cross-validate the patients in both tables, fit `out`/model, and predict those with radiomics alone.

    `cohort` holds persons, sites, sizes, strata and measured values.
    Further keywords are validation settings, as `repeats=5`.
    """
    settings = resolve_config(config, pack=pack, tissue=tissue, seed=seed, device=device, validation=validation)
    loaded = None
    if settings.pack or recorded_pack(Path(out)):
        settings, loaded = open_pack(settings, out)
    elif settings.tissue:
        raise InputError("--tissue chooses among a pack's scores; give --pack, or leave it out")
    with ResultsFolder(out, "crossval") as folder:
        for name in ("status.csv", "config.yaml"):
            folder.check(name)
        cohort_path = None if cohort is None else Path(cohort)
        inputs, notes = read_study_tables(Path(radiomics), Path(histology), cohort_path, settings, loaded)
        empty = inputs.radiomics.isna().all(axis=1)
        changed = [read_perturbed(path, list(inputs.radiomics.index)) for path in perturbed]
        inputs = replace(inputs, radiomics=inputs.radiomics[~empty], perturbed=changed)
        study = run_study(inputs, folder, settings, loaded, extrapolate=extrapolate)

        statuses = [_status(name, blank, study) for name, blank in empty.items()]
        write_status(folder, statuses)
        write_config(folder, settings)
        folder.write_text("report.html", _report(study, statuses, notes, loaded))
    failures = tuple(str(status) for status in statuses if status.patient not in study.folds)
    return CrossvalResult(folder.path, study, failures, tuple(notes))


def _status(patient: str, blank: bool, study: StudyResult) -> Status:
    if blank:
        return Status(patient, "failed", "table", "all of its radiomics are missing; fill in or remove the row")
    if patient in study.out_of_range:
        return Status(patient, "out-of-range", "encoder", study.out_of_range[patient])
    return Status(patient)


def _report(study: StudyResult, statuses: Sequence[Status], notes: Sequence[str], pack: Pack | None) -> str:
    cards = [
        Card(
            patient,
            [virtual_picture(tiles.virtual, tiles.mosaic, len(study.tiles))]
            + [Picture.of(read_tile(path), "Alternative (synthetic)") for path in tiles.compatible[:2]],
            warning="Far outside the training cohort: an extrapolation." if patient in study.out_of_range else "",
        )
        for patient, tiles in list(study.tiles.items())[:MOST_PATIENTS_PICTURED]
    ]
    about = Text(
        "Synthetic images, no pictures of tissue. Alternatives are appearances that the MRI does not rule out."
    )
    sections = [
        study.verdict,
        *study.sections,
        *([Section("Virtual biopsies", [about, Cards(cards, shown=6)])] if cards else []),
        Section("Tables", [Text(note) for note in notes]),
        *left_out_section(status_table(statuses)),
        study.methods,
    ]
    return render_page("Cross-validation", sections, pack_notices(pack.manifest) if pack else ())
