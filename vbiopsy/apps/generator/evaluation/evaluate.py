"""`vbiopsy evaluate`: how well a pack redraws real tiles, as in the paper's Tables 1 to 4, and whether it cheats."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd

from vbiopsy.apps.generator.evaluation import judges
from vbiopsy.apps.generator.evaluation.memorization import Embedded, check_copies
from vbiopsy.apps.generator.evaluation.quality.artifacts import find_artifacts
from vbiopsy.apps.generator.evaluation.quality.distances import measure_distances
from vbiopsy.apps.generator.evaluation.report.checks import artifacts_section, distances_section
from vbiopsy.apps.generator.evaluation.report.consistency import consistency_section, consistency_table
from vbiopsy.apps.generator.evaluation.report.errors import errors_section, worst_section
from vbiopsy.apps.generator.evaluation.report.verdict import leak_notices, verdict
from vbiopsy.apps.generator.evaluation.sample import draw_tiles, embed_tiles, read_sample
from vbiopsy.apps.generator.evaluation.settings import LEAST_TILES, EvaluationSettings
from vbiopsy.classifiers.backbones import new_classifier
from vbiopsy.classifiers.files import load_classifier
from vbiopsy.core.barcodes import barcode_patient
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import checked_options
from vbiopsy.core.tables import find_column
from vbiopsy.gan.fidelity import cohort_errors, pixel_correlation, tile_errors
from vbiopsy.inputs.file_table import FileTable, describe_files, each_file_alone
from vbiopsy.inputs.labelled_tiles import GroupedTiles, LabelledTiles
from vbiopsy.inputs.labels import labels_for, labels_in
from vbiopsy.inputs.persons import names_of_groups
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.packs.pack import Pack
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Section, Text, render_page
from vbiopsy.runs.config import Config, ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.pack_choice import open_pack
from vbiopsy.runs.status import status_table, write_status
from vbiopsy.scoring.targets import Target

_TABLES = "errors", "tile_errors", "agreement", "scores", "distances", "copies", "artifacts", "status"


@dataclass(frozen=True)
class Evaluation:
    """Each table is that of the CSV file of its name."""

    folder: Path
    errors: pd.DataFrame
    agreement: pd.DataFrame
    """Empty without a classifier."""
    distances: pd.DataFrame
    copies: pd.DataFrame
    artifacts: pd.DataFrame
    headline: str
    failures: tuple[str, ...]


@command
def evaluate(
    tiles: str | Path,
    *,
    out: str | Path,
    pack: str | Path | None = None,
    training: str | Path | None = None,
    labels: str | Path | None = None,
    cohort: str | None = None,
    group: str | None = None,
    target: str | Sequence[str] | None = None,
    positive: str | None = None,
    classifier: str | Path | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> Evaluation:
    """Redraw a sample of `tiles`, which the generator should never have seen. `options`: see `EvaluationSettings`."""
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    settings = checked_options(EvaluationSettings, "evaluate", **options)
    targets = [target] if isinstance(target, str) else list(target or ())
    if positive and (classifier or not targets):
        raise InputError("--positive is for a classifier that is trained here; give --target alone, or leave it out")
    config, opened = open_pack(config, out)
    saved = load_classifier(classifier, config.device) if classifier else None
    judge = new_classifier(
        settings.backbone, (Target(name="unused"),), tile_px=opened.space.tile_px, weights=settings.weights
    ).to(opened.device)
    notices = [*pack_notices(opened.manifest), *judges.independence_notices(opened.space, judge, saved)]

    with ResultsFolder(out, "evaluate") as folder:
        for name in (*(f"{name}.csv" for name in _TABLES), "config.yaml"):
            folder.check(name)
        found = find_images(tiles, out)
        files = describe_files(found, labels, group, [*targets, *([cohort] if cohort else [])])
        files = _without_trained_on(files, training, out) if training else files
        real = read_sample(found, files, settings.sample, settings.mpp, settings.roi, opened, config)
        if len(real) < LEAST_TILES:
            raise InputError(f"{tiles} gives {len(real)} tiles, and {LEAST_TILES} are the least to judge by; add more")
        cohorts = real.table[find_column(real.table, cohort)].fillna("unknown").to_numpy(str) if cohort else None
        # Whatever is wrong with the labels or the training tiles is refused before anything is drawn.
        if saved and classifier:
            truth, seen = judges.unseen_labels(labels_for(saved.targets, real.table, targets), real, Path(classifier))
            notices += seen
        elif targets:
            labelled = LabelledTiles(**vars(real), labels=labels_in(real.table, targets, positive))
            folds = labelled.folds(settings.folds, config.seed)
        known = _training(training, out, settings, opened, config) if training else None

        evaluated = Embedded(real, embed_tiles(real.tiles, opened))
        drawn = draw_tiles(evaluated.features, opened, folder.private)
        each_tile = tile_errors(evaluated.features, drawn.features, known.features if known else None, real.groups)
        errors = cohort_errors(each_tile, evaluated.features, drawn.features, cohorts, real.groups, config.seed)
        sections, tables = [errors_section(errors, len(known.real) if known else 0)], {"agreement": pd.DataFrame()}
        if saved or targets:
            if saved:
                predictions = judges.applied(saved, real, truth, drawn.tiles)
            else:
                predictions = judges.cross_validated(labelled, folds, drawn.tiles, settings, config)
            agreement, tables["scores"] = judges.compare(*predictions, cohorts, config.seed)
            tables["agreement"] = consistency_table(agreement)
            sections.append(
                consistency_section(agreement, (saved or judge).spec.backbone, 0 if saved else settings.folds)
            )
        distances = measure_distances(
            judge.embed(real.tiles, half=True), judge.embed(drawn.tiles, half=True), config.seed
        )
        copies, copies_shown = check_copies(evaluated, drawn, known, opened, folder.private, config.seed)
        artifacts = find_artifacts(drawn.tiles, real.tiles, config.seed)

        about = real.locations.assign(patient=real.groups, **({} if cohorts is None else {"cohort": cohorts}))
        tables |= {
            "errors": errors,
            "tile_errors": pd.concat([about, each_tile], axis=1),
            "distances": pd.DataFrame(map(asdict, distances)).assign(network=settings.backbone),
            "copies": copies,
            "artifacts": pd.DataFrame(map(asdict, artifacts.checks)),
        }
        for name, table in tables.items():
            if len(table):
                folder.write_table(f"{name}.csv", table)
        statuses = (*real.statuses, *(known.real.statuses if known else ()))
        write_status(folder, statuses)
        write_config(folder, config, settings)
        headline = " ".join([verdict(errors, copies, artifacts, known is not None), *leak_notices(copies)])
        sections = [
            Section("Summary", [Text(headline)]),
            *sections,
            distances_section(distances, settings.backbone, opened.space.tile_px),
            copies_shown,
            artifacts_section(artifacts, pixel_correlation(drawn.tiles)),
            worst_section(real.names, real.tiles, drawn.tiles, each_tile["feature_l1"].to_numpy()),
            input_section(opened, status_table(statuses), _notes(real, known)),
        ]
        page = render_page(f"Evaluation of {opened.name}", sections, [*notices, *leak_notices(copies)])
        folder.write_text("report.html", page)
    failures = (*real.failures, *(known.real.failures if known else ()))
    return Evaluation(
        folder.path, errors, tables["agreement"], tables["distances"], copies, tables["artifacts"], headline, failures
    )


def _without_trained_on(files: FileTable, training: str | Path, out: str | Path) -> FileTable:
    """A generator redraws its own training patients too well. Only a barcode is sure to mean one patient in both."""
    trained_on = {barcode_patient(file.as_posix()) for file in find_images(training, out).files} - {None}
    names = names_of_groups(files.groups, files.groups.index, files.rows.loc[files.groups.index])
    seen = [group for group, own in names.items() if not trained_on.isdisjoint(own)]
    if not seen:
        return files
    if len(seen) == len(names):
        raise InputError(f"all these patients ({some_of(seen, 3)}) are also in --training; give held-out patients")
    kept = files.groups[~files.groups.isin(seen)]
    note = f"{len(seen):,} patients are also in the training tiles, and are left out: {some_of(seen, 3)}."
    return replace(files, rows=files.rows.loc[kept.index], groups=kept, notes=(*files.notes, note))


def _training(path: str | Path, out: str | Path, settings: EvaluationSettings, pack: Pack, config: Config) -> Embedded:
    found = find_images(path, out)
    mpp, roi = settings.training_mpp, settings.training_roi
    try:
        sample = read_sample(found, each_file_alone(found), settings.training_sample, mpp, roi, pack, config)
    except InputError as error:
        raise InputError(str(error).replace("--mpp", "--training-mpp").replace("--roi", "--training-roi")) from error
    return Embedded(sample, embed_tiles(sample.tiles, pack))


def _notes(real: GroupedTiles, training: Embedded | None) -> list[str]:
    grouping = f"Patients are told apart by {real.group_by}."
    if not real.group_by:
        grouping = "Nothing names the patients (--group), so each file counts as one, and intervals may be too narrow."
    return [grouping, *real.notes, *(f"Training tiles: {note}" for note in (training.real.notes if training else ()))]
