"""`vbiopsy train classifier`: labelled tiles or slides become a cross-validated tile classifier."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.options import TrainClassifierOptions
from vbiopsy.apps.classifiers.report.classifier import model_section, performance_section, performance_table
from vbiopsy.apps.classifiers.training_input import as_at_start, new_trainer, read_training_tiles
from vbiopsy.classifiers.files import CLASSIFIER_FOLDER, find_classifier, load_classifier, save_classifier
from vbiopsy.classifiers.fit import out_of_fold
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.performance import Performance, leading, measure_patients_and_tiles
from vbiopsy.classifiers.predictions import Predictions
from vbiopsy.classifiers.settings import ClassifierSettings, Cutting
from vbiopsy.classifiers.trained_on import (
    NAME_SEPARATOR,
    OTHER_NAMES,
    PATIENTS_FILE,
    classifier_record,
    seen_among,
    training_names,
)
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.labelled_tiles import LabelledTiles
from vbiopsy.report.left_out import remarks_section
from vbiopsy.report.words import with_interval
from vbiopsy.runs.command import command
from vbiopsy.runs.record import recorded_option
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import status_table

_OUTPUTS = CLASSIFIER_FOLDER, PATIENTS_FILE, "scores.csv", "tile_scores.csv", "performance.csv", "training.json"


@dataclass(frozen=True, eq=False)
class TrainedClassifier(Result):
    classifier: TileClassifier
    performance: pd.DataFrame
    """As in performance.csv; empty without cross-validation."""


@command
def train_classifier(options: TrainClassifierOptions) -> TrainedClassifier:
    seed = options.seed
    start = load_classifier(options.start, options.device) if options.start else None
    earlier = training_names(options.start) if options.start else ()
    learning, cutting = as_at_start(options, start.spec if start else None)
    folder = Results(options, *_OUTPUTS)
    if options.start:
        folder.protect(find_classifier(options.start))
    with folder:
        data = read_training_tiles(options, cutting)
        folds = data.folds(options.folds, seed) if options.folds else None
        if options.folds and options.start:
            _require_unseen(data, options.start)
        trainer = new_trainer(options, data, learning, start)
        held_out = None
        if folds is not None:
            held_out = Predictions.of_tiles(out_of_fold(trainer, folds, seed), data.labels, data.groups, folds + 1)
        classifier = trainer.fit(seed=seed)

        save_classifier(folder.claim(CLASSIFIER_FOLDER), classifier)
        folder.write_table(PATIENTS_FILE, _patients(data, folds, earlier))
        sections = []
        table = pd.DataFrame()
        summary = "It was not cross-validated."
        if held_out:
            performances = measure_patients_and_tiles(held_out, seed)
            sections.append(performance_section(performances, held_out, data.tiles))
            table = performance_table(performances)
            summary = _summary(performances)
            folder.write_table("performance.csv", table)
            folder.write_table("scores.csv", held_out.by_patient.reset_index(allow_duplicates=True))
            folder.write_table("tile_scores.csv", _tile_scores(data, held_out))
        folder.write_text("training.json", _record(options, cutting, learning))
        folder.settle(cutting, learning, backbone=classifier.spec.backbone)
        trained_on = f"{len(data):,} tiles of {len(set(data.groups)):,} patients (by {data.group_by or 'file'})"
        origin = options.start or options.weights
        source = origin.name if origin else "the hub"
        sections.append(model_section(classifier, learning, trained_on, source, kept_head=trainer.keeps_head))
        sections.append(remarks_section(status_table(data.statuses), data.notes))
        notices = []
        if origin and options.folds and not earlier:
            notices.append(f"These figures hold only if {origin.name} never learned from these patients.")
        folder.finish("Tile classifier", sections, notices, data.statuses)
    return TrainedClassifier(folder.path, f"Trained on {trained_on}. {summary}", data.failures, classifier, table)


def _require_unseen(data: LabelledTiles, start: Path) -> None:
    shared = seen_among(classifier_record(start), data.group_names)
    if shared:
        raise InputError(
            f"the classifier in --start learned from {len(shared)} of these patients ({some_of(shared, 3)}), so their "
            "held-out figures would be too good; give --folds 0, or use `train ensemble` for both stages, which keeps "
            "its folds"
        )


def _patients(data: LabelledTiles, folds: np.ndarray | None, earlier: Sequence[str]) -> pd.DataFrame:
    """Those whom only the starting classifier saw have no tiles."""
    tiles = pd.DataFrame({"patient": data.groups, "fold": pd.NA if folds is None else folds + 1})
    own = tiles.groupby("patient").agg(fold=("fold", "first"), tiles=("fold", "size")).astype("Int64")
    others = {group: NAME_SEPARATOR.join(names[1:]) for group, names in data.group_names.items()}
    if any(others.values()):
        own[OTHER_NAMES] = pd.Series(others)
    return own.reindex(pd.Index(sorted({*own.index, *earlier}), name="patient")).fillna({"tiles": 0}).reset_index()


def _tile_scores(data: LabelledTiles, predictions: Predictions) -> pd.DataFrame:
    about = data.locations.assign(patient=data.groups, fold=predictions.folds)
    for target, values in zip(data.labels.targets, data.labels.values.T, strict=True):
        codes = np.nan_to_num(values, nan=-1).astype(int)
        about[f"true_{target.name}"] = pd.Categorical.from_codes(codes, target.classes) if target.classes else values
    return pd.concat([about, predictions.scores], axis=1)


def _record(options: TrainClassifierOptions, cutting: Cutting, learning: ClassifierSettings) -> str:
    plan = {name: getattr(options, name) for name in ("backbone", "weights", "start", "folds")}
    fields = recorded_option(plan | dict(cutting) | dict(learning))
    return json.dumps(fields, indent=1, ensure_ascii=False) + "\n"


def _summary(performances: Sequence[Performance]) -> str:
    main = leading(performances)
    parts = []
    for name, estimates in (
        ("AUROC", [each.auroc for each in main if each.is_class]),
        ("r", [each.r for each in main if not each.is_class]),
    ):
        values = [each.value for each in estimates if np.isfinite(each.value)]
        if len(estimates) == 1:
            parts.append(f"{name} {with_interval(estimates[0])}")
        elif values:
            parts.append(f"mean {name} {np.mean(values):.3f} over {len(values)} scores")
    levels = " or ".join(sorted({each.level for each in main}))
    return f"Out of fold, by {levels}: {', '.join(parts) or 'too few patients to judge'}."
