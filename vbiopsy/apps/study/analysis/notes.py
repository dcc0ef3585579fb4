"""What the reader of a study should know about its patients."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.core.errors import some_of
from vbiopsy.core.tables import column_key
from vbiopsy.encoder.evaluation import MIN_EVALUATED_PATIENTS
from vbiopsy.encoder.model import Model
from vbiopsy.encoder.patients import Patients
from vbiopsy.inputs.copies import close_pairs
from vbiopsy.inputs.persons import persons_note
from vbiopsy.packs.scores import backwards_warnings
from vbiopsy.report.words import counted
from vbiopsy.runs.config import Config
from vbiopsy.stats.combat import MIN_SITE_PATIENTS
from vbiopsy.stats.folds import first_rows

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack


def on_fitting(inputs: StudyInputs, everyone: Patients, model: Model, config: Config) -> tuple[str, ...]:
    paired = everyone.take(everyone.paired)
    notes = _on_persons(everyone)
    gaps = [name for name in everyone.names[~everyone.paired] if name in inputs.histology.index]
    if gaps:
        notes.append(f"{some_of(gaps)}: histology features are missing, so they were predicted as MRI-only patients.")
    if config.encoder.combat:
        notes += _unharmonized(everyone, model)
    if config.validation.design == "leave-one-site-out":
        sites = pd.Series(paired.sites).groupby(paired.persons)
        folds = ", ".join(f"{number}: {site}" for number, site in enumerate(np.unique(sites.first()), start=1))
        notes.append(f"Each fold holds out one site ({folds}).")
        moved = sites.nunique().loc[lambda count: count > 1].index
        if len(moved):
            notes.append(f"{some_of(moved)}: rows from several sites, all held out with the site of the first.")
    return tuple(notes)


def on_applying(
    everyone: Patients, seen: np.ndarray, external: np.ndarray, model: Model, pack: Pack | None
) -> tuple[str, ...]:
    notes = _on_persons(everyone) + on_model(everyone, model, pack)
    if seen.any():
        notes.append(
            f"The model was trained on the very radiomics or histology of {counted(seen.sum(), 'patient')} "
            f"({some_of(everyone.names[seen])}). Their results look better than they are, and count in no validation "
            "here. folds.csv and status.csv mark each of them."
        )
    withheld = everyone.paired & ~seen & ~external
    if withheld.any():
        notes.append(f"Out of range, and so not part of the validation: {counted(withheld.sum(), 'paired patient')}.")
    n_external = everyone.take(external).n_persons
    if 0 < n_external < MIN_EVALUATED_PATIENTS:
        notes.append(f"An external validation needs {MIN_EVALUATED_PATIENTS} paired patients, not {n_external}.")
    return tuple(notes)


def on_extrapolating(out_of_range: Collection[str], extrapolate: bool) -> list[str]:
    note = (
        f"Far outside the training cohort, and so an extrapolation: the results of "
        f"{counted(len(out_of_range), 'patient')} ({some_of(out_of_range)}). status.csv says what differs."
    )
    return [note] if extrapolate and out_of_range else []


def on_model(patients: Patients, model: Model, pack: Pack | None) -> list[str]:
    notes = _unharmonized(patients, model) if model.manifest.harmonized_sites else []
    if pack is not None and model.manifest.scores_as_stored:
        notes += backwards_warnings(pack.folder, pack.score_names)
    return notes


def on_gaps(patients: Patients, model: Model) -> list[str]:
    gaps = np.isnan(patients.radiomics[:, model.encoder.preprocessing.columns])
    features = np.array(model.used_names)[gaps.any(axis=0)]
    note = (
        f"Missing in {counted(gaps.any(axis=1).sum(), 'patient')}, and taken to be as in a typical training patient: "
        f"{some_of(features, 3)}."
    )
    return [note] if len(features) else []


def on_shift(new: Patients, model: Model) -> list[str]:
    shift = model.shift(new.take(first_rows(new.persons)))
    note = (
        f"These patients differ from the training cohort as a whole. In their median, {shift}. That points to "
        "another scanner, protocol, unit or way of extracting features, or to another kind of patient."
    )
    return [note] if shift else []


def on_differences(new: Patients, origins: pd.DataFrame, model: Model) -> list[str]:
    """How patients who are new to a model differ from its own, as a cohort."""
    notes = on_gaps(new, model) + on_shift(new, model)
    if model.facts is None:
        notes.append("The model was saved before models had cards, so it cannot tell its sites and scanners.")
        return notes
    known = model.facts.scanners.named
    unlisted = sorted({name for name in origins["scanner"] if name and column_key(name) not in map(column_key, known)})
    if known and unlisted:
        notes.append(f"Scanners that the model's card does not list: {some_of(unlisted)}. It lists {some_of(known)}.")
    return notes


def _on_persons(everyone: Patients) -> list[str]:
    notes = persons_note(pd.Series(everyone.persons, everyone.names))
    distinct = everyone.take(first_rows(everyone.persons))
    for kind, values in (("radiomics", distinct.radiomics), ("histology", distinct.histology)):
        pairs = [" and ".join(pair) for pair in close_pairs(pd.DataFrame(values, distinct.names))]
        if pairs:
            notes.append(
                f"Suspiciously close in their {kind}: {some_of(pairs, 10)}. They were taken as different people. If "
                "they are not, the results are too good: give them the same value in a column `person`."
            )
    return notes


def _unharmonized(patients: Patients, model: Model) -> list[str]:
    rows = ~np.isin(patients.sites, np.array(model.manifest.harmonized_sites, str))
    sites = some_of(site or "no site" for site in np.unique(patients.sites[rows]))
    note = (
        f"ComBat left {rows.sum()} patients unadjusted ({sites}): it needs {MIN_SITE_PATIENTS} training patients from "
        "their site, and as many from another."
    )
    return [note] if rows.any() else []
