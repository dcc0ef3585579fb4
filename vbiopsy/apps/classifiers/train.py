"""`vbiopsy train classifier`: labelled tiles or slides become a cross-validated tile classifier."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.report.classifier import (
    input_section,
    model_section,
    performance_section,
    performance_table,
)
from vbiopsy.apps.classifiers.split_options import as_at_start, split_options
from vbiopsy.classifiers.files import (
    CLASSIFIER_FOLDER,
    NAME_SEPARATOR,
    OTHER_NAMES,
    PATIENTS_FILE,
    find_classifier,
    load_classifier,
    save_classifier,
    training_patients,
)
from vbiopsy.classifiers.fit import Trainer, out_of_fold
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.performance import Performance, Predictions, leading, measure_performance
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE, PAPER_RECIPE, ClassifierSettings, Cutting, TrainingPlan
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.labelled_tiles import LabelledTiles, read_labelled_tiles
from vbiopsy.report.accuracy import with_interval
from vbiopsy.report.page import render_page
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import recorded_option, write_config
from vbiopsy.runs.status import status_table, write_status

COMMAND = "train classifier"
_OUTPUTS = CLASSIFIER_FOLDER, PATIENTS_FILE, "scores.csv", "tile_scores.csv", "performance.csv", "training.json"


@dataclass(frozen=True)
class TrainedClassifier:
    folder: Path
    classifier: TileClassifier
    performance: pd.DataFrame
    """As in performance.csv; empty without cross-validation."""
    headline: str
    failures: tuple[str, ...]


@command
def train_classifier(
    tiles: str | Path,
    *,
    out: str | Path,
    labels: str | Path | None = None,
    target: str | Sequence[str] | None = None,
    group: str | None = None,
    positive: str | None = None,
    recipe: str | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> TrainedClassifier:
    """Cross-validate by patient, then train on everyone and write `out/classifier`.

    `options` are the fields of `TrainingPlan`, `Cutting` and `ClassifierSettings`; they override the recipe's.
    """
    resolved = resolve_config(config, seed=seed, device=device)
    plan, settings, cutting = _settings(recipe, options)
    start = load_classifier(plan.start, resolved.device) if plan.start else None
    earlier = training_patients(plan.start) if plan.start else ()
    if start:
        if plan.weights or plan.backbone not in (None, start.spec.backbone):
            raise InputError(f"--start brings its own {start.spec.backbone}; leave out --backbone and --weights")
        settings, cutting = as_at_start(start.spec, settings, cutting)
    with ResultsFolder(out, COMMAND) as folder:
        if plan.start:
            folder.protect(find_classifier(plan.start))
        for name in (*_OUTPUTS, "status.csv", "config.yaml"):
            folder.check(name)
        data = read_labelled_tiles(
            tiles,
            labels,
            target,
            group,
            positive=positive,
            cutting=cutting,
            settings=resolved.histology,
            seed=resolved.seed,
            skip=out,
        )
        folds = data.folds(plan.folds, resolved.seed) if plan.folds else None
        if plan.folds:
            _require_unseen(data, earlier)
        trainer = Trainer(
            plan.backbone or DEFAULT_BACKBONE,
            data.tiles,
            data.labels,
            settings,
            resolved.device,
            start,
            groups=data.groups,
            weights=plan.weights,
            tile_um=data.tile_um,
        )
        sections, performances, table = [], [], pd.DataFrame()
        if folds is not None:
            predictions = Predictions(out_of_fold(trainer, folds, resolved.seed), data.labels, data.groups, folds)
            performances = measure_performance(predictions, "patient", resolved.seed)
            performances += measure_performance(predictions, "tile", resolved.seed)
            sections.append(performance_section(performances, predictions, data.tiles))
        classifier = trainer.fit(seed=resolved.seed)

        save_classifier(folder.claim(CLASSIFIER_FOLDER), classifier)
        folder.write_table(PATIENTS_FILE, _patients(data, folds, earlier))
        if folds is not None:
            folder.write_table("performance.csv", table := performance_table(performances))
            folder.write_table("scores.csv", predictions.by_patient.reset_index(allow_duplicates=True))
            folder.write_table("tile_scores.csv", _tile_scores(data, predictions))
        folder.write_text("training.json", _record(plan, cutting, settings))
        write_status(folder, data.statuses)
        write_config(folder, resolved, cutting, settings, plan, backbone=classifier.spec.backbone)
        trained_on = f"{len(data):,} tiles of {len(set(data.groups)):,} patients (by {data.group_by or 'file'})"
        origin = plan.start or plan.weights
        source = origin.name if origin else "the hub"
        sections.append(model_section(classifier.spec, settings, trained_on, source, kept_head=trainer.keeps_head))
        sections += input_section(status_table(data.statuses), data.notes)
        notices = []
        if origin and plan.folds and not earlier:
            notices.append(f"These figures hold only if {origin.name} never learned from these patients.")
        folder.write_text("report.html", render_page("Tile classifier", sections, notices))
    headline = f"Trained on {trained_on}. {_summary(performances)}"
    return TrainedClassifier(folder.path, classifier, table, headline, data.failures)


def _settings(recipe: str | None, options: dict[str, object]) -> tuple[TrainingPlan, ClassifierSettings, Cutting]:
    if recipe not in (None, "default", "paper"):
        raise InputError(f"there is no recipe {recipe!r}; use default or paper")
    given = {key: value for key, value in options.items() if value is not None}
    return split_options(TrainingPlan, COMMAND, (PAPER_RECIPE if recipe == "paper" else {}) | given)


def _require_unseen(data: LabelledTiles, earlier: Sequence[str]) -> None:
    if shared := sorted(set(data.groups[data.known_as(set(earlier).__contains__) != ""])):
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
    about = data.locations.assign(patient=data.groups, fold=predictions.patient_folds[data.groups].to_numpy() + 1)
    for target, values in zip(data.labels.targets, data.labels.values.T, strict=True):
        codes = np.nan_to_num(values, nan=-1).astype(int)
        about[f"true_{target.name}"] = pd.Categorical.from_codes(codes, target.classes) if target.classes else values
    return pd.concat([about, predictions.scores], axis=1)


def _record(*settings: TrainingPlan | Cutting | ClassifierSettings) -> str:
    fields = {key: recorded_option(value) for each in settings for key, value in each}
    return json.dumps(fields, indent=1, ensure_ascii=False) + "\n"


def _summary(performances: Sequence[Performance]) -> str:
    if not performances:
        return "It was not cross-validated."
    main, parts = leading(performances), []
    for name, estimates in (
        ("AUROC", [each.auroc for each in main if each.is_class]),
        ("r", [each.r for each in main if not each.is_class]),
    ):
        if len(estimates) == 1:
            parts.append(f"{name} {with_interval(estimates[0])}")
        elif values := [each.value for each in estimates if np.isfinite(each.value)]:
            parts.append(f"mean {name} {np.mean(values):.3f} over {len(values)} scores")
    levels = " or ".join(sorted({each.level for each in main}))
    return f"Out of fold, by {levels}: {', '.join(parts) or 'too few patients to judge'}."
