"""A study from its tables onwards: validate, fit or apply a model, and write what it found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis import notes
from vbiopsy.apps.study.analysis.checks import check_fitting
from vbiopsy.apps.study.analysis.exchange import StudyInputs, StudyResult
from vbiopsy.apps.study.analysis.files import mosaic_keeper, write_mosaics, write_tables, write_tiles
from vbiopsy.apps.study.analysis.patients import (
    build_patients,
    read_derived,
    read_measurements,
    read_origins,
    read_sizes,
)
from vbiopsy.apps.study.analysis.unfinished import unfinished_work
from vbiopsy.apps.study.report.account import Account, ModelAccount
from vbiopsy.apps.study.report.methods import study_methods
from vbiopsy.apps.study.report.verdict import headline, verdict
from vbiopsy.core.errors import InputError
from vbiopsy.encoder.biopsies import FINAL, Biopsies, take_biopsies
from vbiopsy.encoder.card import card_facts
from vbiopsy.encoder.card_words import RANGE_TABLE, model_card
from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.evaluation import MIN_EVALUATED_PATIENTS, Evaluation, evaluate
from vbiopsy.encoder.findings import Findings
from vbiopsy.encoder.fit import Encoder, fit_encoder
from vbiopsy.encoder.fold_encoders import FOLD_ENCODERS, save_fold_encoders
from vbiopsy.encoder.manifest import ModelManifest, PackReference
from vbiopsy.encoder.measured import measured_agreement
from vbiopsy.encoder.model import Model, save_model
from vbiopsy.encoder.novelty import fit_range_guard
from vbiopsy.encoder.patients import Patients, fingerprints
from vbiopsy.encoder.uncertainty import fit_uncertainty
from vbiopsy.encoder.validation import Validation, cross_validate, validate_externally
from vbiopsy.packs.scores import names_for_tissue
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.stats.folds import first_rows

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

CARD_FACTS_SHOWN = ("Cohort", "Sites", "Scanners", "Input", "Pack", "Scores", "Range")


def run_study(
    inputs: StudyInputs,
    folder: ResultsFolder,
    config: Config,
    pack: Pack | None,
    model: Model | None = None,
    extrapolate: bool = False,
) -> StudyResult:
    """Cross-validate the paired patients, fit a model and predict the others; or apply `model` to everyone."""
    pack = pack and study_scores(pack, config, model)
    with unfinished_work(folder, inputs, config, pack, model) as waiting:
        return _study(inputs, folder, config, pack, model, extrapolate, waiting)


def _study(
    inputs: StudyInputs,
    folder: ResultsFolder,
    config: Config,
    pack: Pack | None,
    model: Model | None,
    extrapolate: bool,
    waiting: Path,
) -> StudyResult:
    histology = _histology(inputs.histology, pack, model)
    score_names = tuple(histology.columns) if pack is None else pack.score_names
    measurements = read_measurements(inputs.cohort, config.validation, score_names)
    keep = mosaic_keeper(waiting, inputs)
    if model is None:
        drawing = Drawing.of(pack, config.encoder.tiles_drawn, keep)
        findings, model, by_fold = _fit(inputs, histology, score_names, config, drawing, extrapolate, waiting)
        save_model(model, folder.claim("model"), pack)
        if pack is not None:
            save_fold_encoders(by_fold, folder.claim(FOLD_ENCODERS))
    else:
        findings = _apply(inputs, histology, model, config, Drawing(pack, model.mosaic, keep), extrapolate)
    write_mosaics(folder, waiting, findings, inputs)

    scores = findings.table("scores")
    measured = pd.DataFrame()
    evaluation = findings.evaluation
    unseen = scores.drop(index=list(findings.seen_in_training), errors="ignore")
    if measurements and len(unseen):
        real = pd.DataFrame() if evaluation is None else evaluation.real_scores
        measured = measured_agreement(
            measurements, unseen, findings.folds, findings.persons, real, config.validation.fdr
        )
    write_tables(folder, findings, measured, pack)
    return StudyResult(
        features=findings.table("features"),
        scores=scores,
        score_low=findings.table("low"),
        score_high=findings.table("high"),
        folds=findings.folds,
        failed_scores=findings.failed_scores,
        out_of_range=findings.out_of_range,
        seen_in_training=findings.seen_in_training,
        tiles={} if pack is None else write_tiles(folder, findings, pack, inputs),
        n_paired=findings.n_paired,
        n_significant=findings.n_significant,
        agreement=pd.DataFrame() if evaluation is None else evaluation.agreement.set_index("target"),
        account=_account(findings, measured, inputs, model, pack, config),
        headline=headline(findings),
    )


def _account(
    findings: Findings, measured: pd.DataFrame, inputs: StudyInputs, model: Model, pack: Pack | None, config: Config
) -> Account:
    manifest = findings.manifest
    card = model_card(model)
    # Where the model was fitted here, the report has its validation already.
    shown = (*CARD_FACTS_SHOWN, "Validation") if findings.applied else CARD_FACTS_SHOWN
    widths = (findings.table("high") - findings.table("low")).median()
    return Account(
        model=ModelAccount(
            applied=findings.applied,
            simulated=manifest.simulated,
            has_pack=manifest.pack is not None,
            is_tuned=manifest.encoder_settings["recipe"] == "tuned",
            coverage=manifest.coverage,
            choices=dict(findings.choices),
            card={name: fact for name, fact in card.facts.items() if name in shown},
            ranges=card.tables[RANGE_TABLE],
        ),
        evaluation=findings.evaluation,
        fdr=config.validation.fdr,
        persons=findings.persons.loc[findings.folds.index].astype(str).to_dict(),
        seen_in_training=findings.seen_in_training,
        failed_scores=findings.failed_scores,
        notes=findings.notes,
        measured=measured,
        widths=pd.DataFrame({"score": widths.index, "width": widths.to_numpy()}),
        meanings=pack.score_table if pack and pack.scores else pd.DataFrame(),
        derived=read_derived(inputs, config.validation),
        methods=study_methods(findings, config.validation, config.seed, read_sizes(inputs, config.validation).name),
    )


def study_scores(pack: Pack, config: Config, model: Model | None) -> Pack:
    """The pack, giving the scores of the study's tissue, or those that a saved model was validated on."""
    chosen = names_for_tissue(pack.scores, config.tissue)
    if model is None:
        return pack.with_scores(chosen)
    model.manifest.require_pack(pack.folder)
    model.manifest.require_tissue(config.tissue, chosen)
    return model.manifest.scoring(pack)


def _histology(table: pd.DataFrame, pack: Pack | None, model: Model | None) -> pd.DataFrame:
    """The targets under their names. A pack reads its vectors by position, and only whole ones."""
    if pack is None:
        table = table.rename(columns=str)
        return table if model is None else table.reindex(columns=list(model.manifest.feature_names))
    names = [f"Feature_{position}" for position in range(pack.space.feature_dim)]
    if table.empty:
        return pd.DataFrame(columns=names, dtype=float)
    if table.shape[1] != len(names):
        raise InputError(
            f"the histology has {table.shape[1]} columns of numbers, but the pack {pack.name} takes {len(names)} "
            f"features from {pack.space.extractor}; choose the pack that matches, or, to use none, "
            "leave out --pack and write to a new folder"
        )
    named = table.set_axis(names, axis=1) if isinstance(table.columns, pd.RangeIndex) else table.rename(columns=str)
    return named[(named.abs() <= np.finfo(np.float32).max).all(axis=1)]


def _fit(
    inputs: StudyInputs,
    histology: pd.DataFrame,
    score_names: Sequence[str],
    config: Config,
    drawing: Drawing,
    extrapolate: bool,
    finished_folds: Path,
) -> tuple[Findings, Model, dict[str, Encoder]]:
    if config.encoder.min_stability is not None and not inputs.perturbed:
        raise InputError(
            "encoder.min_stability needs radiomics under changed masks; use `vbiopsy run`, or give --perturbed tables"
        )
    everyone = build_patients(inputs, config.validation, list(inputs.radiomics.columns), histology)
    paired = everyone.take(everyone.paired)
    check_fitting(paired, config, with_pack=drawing.pack is not None)
    validation = cross_validate(paired, config.encoder, config.validation, drawing, config.seed, finished_folds)
    evaluation = evaluate(validation, score_names, config.validation.fdr, config.seed)
    model = _final_model(paired, inputs, list(histology.columns), evaluation, config, drawing)
    others, out_of_range = _predict(everyone.take(~everyone.paired), model, drawing, extrapolate, validation)

    findings = Findings(
        manifest=model.manifest,
        applied=False,
        biopsies=validation.biopsies + others,
        evaluation=evaluation,
        choices=validation.choices | {FINAL: model.manifest.choices},
        n_paired=len(paired),
        persons=pd.Series(everyone.persons, everyone.names),
        out_of_range=out_of_range,
        notes=(*notes.on_fitting(inputs, everyone, model, config), *notes.on_extrapolating(out_of_range, extrapolate)),
    )
    return findings, model, validation.encoders


def _final_model(
    paired: Patients,
    inputs: StudyInputs,
    feature_names: Sequence[str],
    evaluation: Evaluation,
    config: Config,
    drawing: Drawing,
) -> Model:
    pack = drawing.pack
    rng = np.random.default_rng(config.seed)
    fit = fit_encoder(paired, config.encoder, pack, rng)
    used = fit.encoder.preprocessing.columns
    # The used columns alone too, since another table may leave out the rest.
    measurements = paired.radiomics, paired.radiomics[:, used], paired.histology
    manifest = ModelManifest(
        verdict=verdict(evaluation, config.validation.fdr),
        pack=None if pack is None else PackReference.of(pack.folder),
        extraction=dict(inputs.extraction),
        simulated=inputs.simulated,
        encoder_settings=config.encoder.model_dump(mode="json"),
        choices=fit.choices,
        coverage=config.validation.coverage,
        score_names=tuple(evaluation.real_scores.columns),
        failed_scores=tuple(sorted(evaluation.failed_scores)),
        harmonized_sites=fit.encoder.preprocessing.combat.sites,
        feature_names=tuple(feature_names),
        input_names=tuple(map(str, inputs.radiomics.columns)),
        training_fingerprints=tuple(sorted({mark for rows in measurements for mark in fingerprints(rows)})),
        mosaic_tiles=drawing.tiles,
    )
    uncertainty = fit_uncertainty(paired, fit.left_out, drawing, config.validation, rng)
    guard = fit_range_guard(paired.radiomics[first_rows(paired.persons)][:, used], rng)
    origins = read_origins(inputs, config.validation, paired.names)
    facts = card_facts(paired, origins, manifest.input_names, used, evaluation, config.validation)
    return Model(manifest, fit.encoder, uncertainty, guard, drawing.mosaic, facts)


def _apply(
    inputs: StudyInputs, histology: pd.DataFrame, model: Model, config: Config, drawing: Drawing, extrapolate: bool
) -> Findings:
    manifest = model.manifest
    manifest.require_pack(None if drawing.pack is None else drawing.pack.folder)
    inputs = replace(inputs, radiomics=inputs.radiomics.rename(columns=str), perturbed=())
    model.require_inputs(list(inputs.radiomics.columns))
    sites_only = config.validation.model_copy(update={"design": "folds", "stratify": None})
    everyone = build_patients(inputs, sites_only, manifest.input_names, histology)
    biopsies, out_of_range = _predict(everyone, model, drawing, extrapolate)

    seen = model.trained_on(everyone)
    origins = read_origins(inputs, sites_only, everyone.names)
    evaluation = None
    external = everyone.paired & ~seen & np.isin(everyone.names, [name for part in biopsies for name in part.names])
    if everyone.take(external).n_persons >= MIN_EVALUATED_PATIENTS:
        made = biopsies[0].take(np.isin(biopsies[0].names, everyone.names[external]))
        validation = validate_externally(everyone.take(external), made, model.encoder, manifest.choices, drawing)
        evaluation = evaluate(validation, manifest.score_names, config.validation.fdr, config.seed)
    return Findings(
        manifest=manifest,
        applied=True,
        biopsies=biopsies,
        evaluation=evaluation,
        choices={FINAL: manifest.choices},
        n_paired=int(everyone.paired.sum()),
        persons=pd.Series(everyone.persons, everyone.names),
        out_of_range=out_of_range,
        notes=(
            *notes.on_applying(everyone, seen, external, model, drawing.pack),
            *notes.on_extrapolating(out_of_range, extrapolate),
            *notes.on_differences(everyone.take(~seen), origins[~seen], model),
        ),
        seen_in_training=frozenset(everyone.names[seen]),
    )


def _predict(
    patients: Patients, model: Model, drawing: Drawing, extrapolate: bool, validation: Validation | None = None
) -> tuple[tuple[Biopsies, ...], dict[str, str]]:
    """The final model has seen each person of `validation`, so their further rows get their own fold's model."""
    objections = model.objections(patients)
    if not extrapolate:
        patients = patients.take(np.array([name not in objections for name in patients.names], bool))
    outcome = "its results are an extrapolation" if extrapolate else "--extrapolate gives results all the same"
    models = {FINAL: (model.encoder, model.uncertainty)}
    fold_of = {}
    if validation is not None:
        fold_of = dict(zip(validation.patients.persons, map(str, validation.folds[0]), strict=True))
        models |= {part.fold: (validation.encoders[part.fold], part.uncertainty) for part in validation.biopsies}
    folds = np.array([fold_of.get(person, FINAL) for person in patients.persons], str)
    biopsies = tuple(
        take_biopsies(patients.take(folds == fold), fold, *models[fold], drawing) for fold in models if fold in folds
    )
    return biopsies, {name: f"{why}; {outcome}" for name, why in objections.items()}
