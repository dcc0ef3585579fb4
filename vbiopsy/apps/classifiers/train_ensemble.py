"""`vbiopsy train ensemble`: several tile classifiers as one, cross-validated by patient."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers import results
from vbiopsy.apps.classifiers.ensemble.fitting import fit_ensemble, held_out_verdicts
from vbiopsy.apps.classifiers.ensemble.model import ENSEMBLE_FOLDER, Ensemble, save_ensemble
from vbiopsy.apps.classifiers.ensemble.settings import EnsembleSettings
from vbiopsy.apps.classifiers.ensemble.stages import FINAL, FOLD_STARTS, Start
from vbiopsy.apps.classifiers.ensemble.verdicts import Verdicts
from vbiopsy.apps.classifiers.options import TrainEnsembleOptions
from vbiopsy.apps.classifiers.report import ensemble as words
from vbiopsy.apps.classifiers.training_input import as_at_start, new_trainer, read_training_tiles
from vbiopsy.classifiers.files import SPEC_FILE, save_classifier
from vbiopsy.classifiers.fit import Trainer
from vbiopsy.classifiers.model import ClassifierSpec
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.inputs.labelled_tiles import LabelledTiles
from vbiopsy.report.page import Section
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results


@dataclass(frozen=True, eq=False)
class EnsembleResult(Result):
    ensemble: Ensemble
    performance: pd.DataFrame
    """Held out; empty without folds."""
    sections: tuple[Section, ...]


@command
def train_ensemble(options: TrainEnsembleOptions) -> EnsembleResult:
    settings = options.ensemble
    earlier = _find_start(options.start, options.out) if options.start else None
    learning, cutting = as_at_start(options, ClassifierSpec.read(earlier.folder / SPEC_FILE) if earlier else None)
    read = read_training_tiles(options, cutting)
    cases = results.training_cases(read)
    device = pick_device(options.device)
    if settings.subsets == "balanced" and len(read.labels.targets) > 1:
        raise InputError("no subset is balanced in several targets at once; use --subsets folds, which weighs each")
    earlier = earlier.for_cohort(read, settings.folds) if earlier else None
    folds = _folds(read, earlier, settings.folds, options.seed)
    own_starts = bool(earlier and earlier.fold_folders)
    tuned = learning.layers != "head" or bool(earlier and earlier.patients)

    @lru_cache(maxsize=1)
    def trainer_for(fold: int) -> Trainer:
        return new_trainer(options, read, learning, earlier.backbone(fold, device) if earlier else None)

    with Results(options, *results.VERDICT_FILES, "folds.csv", ENSEMBLE_FOLDER) as folder:
        held_out = []
        for fold in track(range(1, settings.folds + 1), "Cross-validating the ensemble"):
            trainer = trainer_for(fold if own_starts else FINAL)
            ensemble = fit_ensemble(trainer, cases, np.flatnonzero(folds != fold), settings, options.seed)
            if (folds == fold).any():
                held_out.append(held_out_verdicts(trainer, ensemble, cases, np.flatnonzero(folds == fold), fold))
            if tuned:
                save_classifier(folder.claim(f"{FOLD_STARTS}/fold-{fold}"), ensemble.members[0])
        patients = results.training_record(read, folds)
        ensemble = fit_ensemble(trainer_for(FINAL), cases, np.arange(len(read)), settings, options.seed)
        ensemble = ensemble.trained_on((earlier.patients if earlier else {}) | patients, tuned)
        save_ensemble(folder.claim(ENSEMBLE_FOLDER), ensemble)

        performance = pd.DataFrame()
        sections: list[Section] = []
        if held_out:
            verdicts = Verdicts.join(held_out, cases)
            results.write_verdicts(folder, verdicts, read)
            about = (
                f"In each of {settings.folds} folds by {read.group_by}, an ensemble and its thresholds were fitted "
                "without the fold. An AUROC compares only rows of one fold. The saved ensemble learned from everyone."
            )
            performance, sections = results.assess(folder, verdicts, "Held-out patients", about)
        folder.settle(cutting, learning, backbone=ensemble.members[0].spec.backbone)
        sections += results.closing_sections(
            read, ensemble, cases.unit, _methods(ensemble, settings, learning, earlier)
        )
        unknown_origin = options.weights or (earlier and not earlier.recorded)
        notices = [f"These figures hold only if {options.weights or options.start} never learned from these patients."]
        folder.finish("Ensemble", sections, notices if unknown_origin and held_out else (), read.statuses)
    found = f" Held out: {words.performance_headline(performance)}." if held_out else ""
    headline = f"Trained {settings.members} members on {len(set(read.groups))} patients.{found}"
    return EnsembleResult(folder.path, headline, read.failures, ensemble, performance, tuple(sections))


def _find_start(start: Path, out: Path) -> Start:
    found = Start.find(start)
    if out.resolve() in found.folder.resolve().parents:
        raise InputError(f"the model in {start} would be replaced while it is in use; choose another --out")
    return found


def _folds(read: LabelledTiles, earlier: Start | None, count: int, seed: int) -> np.ndarray:
    if not count:
        return np.zeros(len(read), int)
    if earlier and earlier.fold_folders:
        return earlier.folds(read, count, seed)
    return read.folds(count, seed) + 1


def _methods(
    ensemble: Ensemble, settings: EnsembleSettings, learning: ClassifierSettings, earlier: Start | None
) -> list[str]:
    methods = [words.describe_members(settings), words.describe_learning(ensemble.members[0].spec.backbone, learning)]
    if earlier and earlier.fold_folders:
        methods.append("Each fold kept its patients from the earlier stage, and started from that fold's backbone.")
    elif earlier:
        methods.append("The backbone started from the earlier model's.")
    if ensemble.spec.rule.tile_thresholds:
        methods.append(words.describe_thresholds(settings))
    return methods
