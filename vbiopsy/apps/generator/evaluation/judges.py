"""What networks other than the pack's extractor make of real and redrawn tiles."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.generator.evaluation.options import EvaluateOptions
from vbiopsy.classifiers.files import PATIENTS_FILE, training_patients
from vbiopsy.classifiers.fit import Trainer, out_of_fold
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.performance import Consistency, Predictions, measure_consistency
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.classifiers.tiles import join_tiles
from vbiopsy.core.errors import some_of
from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan.fidelity import cohort_rows
from vbiopsy.inputs.labelled_tiles import GroupedTiles, LabelledTiles
from vbiopsy.scoring.labels import Labels


def cross_validated(
    real: LabelledTiles, folds: np.ndarray, drawn: np.ndarray, options: EvaluateOptions
) -> tuple[Predictions, Predictions]:
    """Classifiers learn from real tiles alone, and each scores its held-out patients' real and redrawn tiles."""
    twice = np.tile(np.arange(len(real)), 2)
    is_real = np.repeat([True, False], len(real))
    trainer = Trainer(
        options.backbone,
        join_tiles(real.tiles, drawn),
        real.labels.rows(twice),
        ClassifierSettings(layers=options.layers, augment=options.layers != "head"),
        options.device,
        groups=real.groups[twice],
        weights=options.weights,
    )
    scores = out_of_fold(trainer, folds[twice], options.seed, learned=is_real)
    of_real = Predictions(scores[is_real], real.labels, real.groups, folds)
    return of_real, replace(of_real, scores=scores[~is_real].reset_index(drop=True))


def applied(
    classifier: TileClassifier, real: GroupedTiles, labels: Labels, drawn: np.ndarray
) -> tuple[Predictions, Predictions]:
    of_real = Predictions(classifier.score(real.tiles), labels, real.groups)
    return of_real, replace(of_real, scores=classifier.score(drawn))


def compare(
    real: Predictions, redrawn: Predictions, cohorts: np.ndarray | None, seed: int
) -> tuple[list[Consistency], pd.DataFrame]:
    """A row for each cohort and score, and each patient's mean scores."""
    rows = [
        row
        for cohort, chosen in cohort_rows(cohorts, len(real.groups))
        for row in measure_consistency(cohort, real.rows(chosen), redrawn.rows(chosen), seed)
    ]
    scores = pd.concat([real.by_patient.add_suffix("_real"), redrawn.by_patient.add_suffix("_redrawn")], axis=1)
    return rows, scores.reset_index()


def unseen_labels(labels: Labels, real: GroupedTiles, classifier: Path) -> tuple[Labels, list[str]]:
    """The labels without those of patients that the classifier was trained on, and what to say of that."""
    if np.isnan(labels.values).all():
        return labels, []
    learned = training_patients(classifier)
    if not learned:
        return labels, [f"The classifier has no {PATIENTS_FILE} beside it, to show that these patients are new to it."]
    seen = real.known_as(set(learned).__contains__) != ""
    if not seen.any():
        return labels, []
    names = sorted(set(real.groups[seen]))
    notice = (
        f"The classifier was trained on {len(names):,} of these patients ({some_of(names, 3)}), so they are left out "
        "of its accuracy. To judge them, cross-validate with --target instead of --classifier."
    )
    return Labels(labels.targets, np.where(seen[:, None], np.nan, labels.values)), [notice]


def independence_notices(space: FeatureSpace, judge: TileClassifier, saved: TileClassifier | None) -> list[str]:
    notices = []
    if space.extractor in {each.spec.backbone for each in (judge, saved) if each}:
        notices.append(
            f"{space.extractor} judges the tiles here, and is also the extractor that the generator had to satisfy. "
            "The figures flatter it; choose another backbone."
        )
    if saved and saved.spec.tile_um and not np.isclose(saved.spec.tile_um, space.tile_um, rtol=0.1):
        notices.append(
            f"The classifier learned from tiles of {saved.spec.tile_um:g} µm, and the pack's are {space.tile_um:g} µm. "
            f"Train one with --tile-um {space.tile_um:g}."
        )
    return notices
