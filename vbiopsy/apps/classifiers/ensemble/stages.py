"""Starting from an earlier model's backbone, without letting what that learned from a patient into their test.

A backbone that was tuned on a patient's mutations knows something of their subtype. So each fold of a stage keeps one
of its members, and the next stage keeps the folds and starts each from its own.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from vbiopsy.apps.classifiers.ensemble.model import ENSEMBLE_FILE, EnsembleSpec, find_ensemble
from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.classifiers.files import find_classifier, load_classifier
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.trained_on import TrainedOn, classifier_record, seen_among
from vbiopsy.core.errors import InputError
from vbiopsy.inputs.labelled_tiles import LabelledTiles
from vbiopsy.scoring.targets import Target

FOLD_STARTS = "fold_starts"
FINAL = 0


@dataclass(frozen=True)
class Start:
    folder: Path
    patients: TrainedOn = field(default_factory=dict)
    """Those whose labels its backbone learned from."""
    fold_folders: tuple[Path, ...] = ()
    recorded: bool = True
    """Whether anything tells whom it learned from."""

    @classmethod
    def find(cls, folder: Path) -> "Start":
        own = find_ensemble(folder)
        if not own:
            patients = classifier_record(folder)
            return cls(find_classifier(folder), patients, recorded=bool(patients))
        spec = EnsembleSpec.read(own / ENSEMBLE_FILE)
        if not spec.tuned:
            return cls(own / "member-1")
        count = max(spec.patients.values(), default=0)
        folds = [own.parent / FOLD_STARTS / f"fold-{fold + 1}" for fold in range(count)]
        return cls(own / "member-1", spec.patients, tuple(folds) if all(map(Path.is_dir, folds)) else ())

    def for_cohort(self, read: LabelledTiles, folds: int) -> "Start":
        """Only where patients are shared do the folds need their own starts."""
        shared = seen_among(self.patients, read.group_names)
        if not shared or not folds:
            return Start(self.folder, dict.fromkeys(self.patients, 0), recorded=self.recorded)
        if not self.fold_folders or 0 in shared.values():
            raise InputError(
                f"the model in {self.folder.parent} learned from {len(shared)} of these patients and has no "
                f"{FOLD_STARTS} that leave them out, so their held-out figures would be too good; start from the whole "
                "results of a cross-validated `train ensemble`, or give --folds 0"
            )
        if len(self.fold_folders) != folds:
            raise InputError(
                f"the earlier stage split {len(shared)} of these patients into {len(self.fold_folders)} folds, which "
                f"this one must keep; give --folds {len(self.fold_folders)}"
            )
        return self

    def folds(self, read: LabelledTiles, count: int, seed: int) -> np.ndarray:
        """Each tile's fold, from 1. A patient of the earlier stage stays in the fold that they had there."""
        shared = seen_among(self.patients, read.group_names)
        folds = np.array([shared.get(patient, 0) for patient in read.groups])
        new = folds == 0
        if new.any():
            fitting = min(count, len(set(read.groups[new])))
            folds[new] = assign_folds(read.labels.rows(new), read.groups[new], fitting, seed) + 1
        return folds

    def backbone(self, fold: int, device: torch.device) -> TileClassifier:
        """Without the head, which has learned from patients even where the backbone has not."""
        loaded = load_classifier(self.fold_folders[fold - 1] if fold and self.fold_folders else self.folder, device)
        return TileClassifier(loaded.network, loaded.spec.model_copy(update={"targets": (Target(name="none"),)}))
