"""`vbiopsy evaluate`: how well a pack redraws real tiles, as in the paper's Tables 1 to 4, and whether it cheats."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd

from vbiopsy.apps.generator.evaluation import judges
from vbiopsy.apps.generator.evaluation.memorization import Embedded, check_copies
from vbiopsy.apps.generator.evaluation.options import LEAST_TILES, EvaluateOptions
from vbiopsy.apps.generator.evaluation.quality.artifacts import find_artifacts
from vbiopsy.apps.generator.evaluation.quality.distances import measure_distances
from vbiopsy.apps.generator.evaluation.report.checks import artifacts_section, distances_section
from vbiopsy.apps.generator.evaluation.report.consistency import consistency_section, consistency_table
from vbiopsy.apps.generator.evaluation.report.errors import errors_section, worst_section
from vbiopsy.apps.generator.evaluation.report.verdict import leak_notices, verdict
from vbiopsy.apps.generator.evaluation.sample import draw_tiles, embed_tiles, read_sample
from vbiopsy.classifiers.backbones import new_classifier
from vbiopsy.classifiers.files import load_classifier
from vbiopsy.core.barcodes import barcode_patient
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import find_column
from vbiopsy.gan.fidelity import cohort_errors, pixel_correlation, tile_errors
from vbiopsy.inputs.file_table import FileTable, describe_files, each_file_alone
from vbiopsy.inputs.labelled_tiles import GroupedTiles, LabelledTiles
from vbiopsy.inputs.labels import labels_for, labels_in
from vbiopsy.inputs.persons import names_of_groups
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.packs.pack import Pack
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Section, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import status_table
from vbiopsy.scoring.targets import Target

_TABLES = "errors", "tile_errors", "agreement", "scores", "distances", "copies", "artifacts"


@dataclass(frozen=True, eq=False)
class Evaluation(Result):
    """Each table is that of the CSV file of its name."""

    errors: pd.DataFrame
    agreement: pd.DataFrame
    """Empty without a classifier."""
    distances: pd.DataFrame
    copies: pd.DataFrame
    artifacts: pd.DataFrame


@command
def evaluate(options: EvaluateOptions) -> Evaluation:
    options, pack = with_pack(options)
    saved = load_classifier(options.classifier, options.device) if options.classifier else None
    judge = new_classifier(
        options.backbone, (Target(name="unused"),), tile_px=pack.space.tile_px, weights=options.weights
    ).to(pack.device)
    notices = [*pack_notices(pack.manifest), *judges.independence_notices(pack.space, judge, saved)]

    with Results(options, *(f"{name}.csv" for name in _TABLES)) as folder:
        real = _real_tiles(options, pack)
        cohorts = None
        if options.cohort:
            cohorts = real.table[find_column(real.table, options.cohort)].fillna("unknown").to_numpy(str)
        # Whatever is wrong with the labels or the training tiles is refused before anything is drawn.
        if saved and options.classifier:
            labels = labels_for(saved.targets, real.table, options.target)
            truth, seen = judges.unseen_labels(labels, real, options.classifier)
            notices += seen
        elif options.target:
            labelled = LabelledTiles(**vars(real), labels=labels_in(real.table, options.target, options.positive))
            folds = labelled.folds(options.folds, options.seed)
        known = _training(options.training, options, pack) if options.training else None

        evaluated = Embedded(real, embed_tiles(real.tiles, pack))
        drawn = draw_tiles(evaluated.features, pack, folder.private)
        each_tile = tile_errors(evaluated.features, drawn.features, known.features if known else None, real.groups)
        errors = cohort_errors(each_tile, evaluated.features, drawn.features, cohorts, real.groups, options.seed)
        sections = [errors_section(errors, len(known.real) if known else 0)]
        tables = {"agreement": pd.DataFrame()}
        if saved or options.target:
            if saved:
                predictions = judges.applied(saved, real, truth, drawn.tiles)
            else:
                predictions = judges.cross_validated(labelled, folds, drawn.tiles, options)
            agreement, tables["scores"] = judges.compare(*predictions, cohorts, options.seed)
            tables["agreement"] = consistency_table(agreement)
            sections.append(
                consistency_section(agreement, (saved or judge).spec.backbone, 0 if saved else options.folds)
            )
        distances = measure_distances(
            judge.embed(real.tiles, half=True), judge.embed(drawn.tiles, half=True), options.seed
        )
        copies, copies_shown = check_copies(evaluated, drawn, known, pack, folder.private, options.seed)
        artifacts = find_artifacts(drawn.tiles, real.tiles, options.seed)

        about = real.locations.assign(patient=real.groups, **({} if cohorts is None else {"cohort": cohorts}))
        tables |= {
            "errors": errors,
            "tile_errors": pd.concat([about, each_tile], axis=1),
            "distances": pd.DataFrame(map(asdict, distances)).assign(network=options.backbone),
            "copies": copies,
            "artifacts": pd.DataFrame(map(asdict, artifacts.checks)),
        }
        for name, table in tables.items():
            if len(table):
                folder.write_table(f"{name}.csv", table)
        statuses = (*real.statuses, *(known.real.statuses if known else ()))
        headline = " ".join([verdict(errors, copies, artifacts, known is not None), *leak_notices(copies)])
        sections = [
            Section("Summary", [Text(headline)]),
            *sections,
            distances_section(distances, options.backbone, pack.space.tile_px),
            copies_shown,
            artifacts_section(artifacts, pixel_correlation(drawn.tiles)),
            worst_section(real.names, real.tiles, drawn.tiles, each_tile["feature_l1"].to_numpy()),
            input_section(pack, status_table(statuses), _notes(real, known)),
        ]
        folder.finish(f"Evaluation of {pack.name}", sections, [*notices, *leak_notices(copies)], statuses)
    failures = (*real.failures, *(known.real.failures if known else ()))
    return Evaluation(
        folder.path, headline, failures, errors, tables["agreement"], tables["distances"], copies, tables["artifacts"]
    )


def _real_tiles(options: EvaluateOptions, pack: Pack) -> GroupedTiles:
    found = find_images(options.tiles, options.out)
    columns = [*options.target, options.cohort] if options.cohort else options.target
    files = describe_files(found, options.labels, options.group, columns)
    if options.training:
        files = _without_trained_on(files, options.training, options.out)
    real = read_sample(found, files, options.sample, options.mpp, options.roi, pack, options.config)
    if len(real) < LEAST_TILES:
        raise InputError(
            f"{options.tiles} gives {len(real)} tiles, and {LEAST_TILES} are the least to judge by; add more"
        )
    return real


def _without_trained_on(files: FileTable, training: Path, out: Path) -> FileTable:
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


def _training(path: Path, options: EvaluateOptions, pack: Pack) -> Embedded:
    found = find_images(path, options.out)
    mpp = options.training_mpp
    roi = options.training_roi
    try:
        sample = read_sample(found, each_file_alone(found), options.training_sample, mpp, roi, pack, options.config)
    except InputError as error:
        own_options = "for the files of --training, the options --mpp and --roi are --training-mpp and --training-roi"
        raise InputError(str(error), own_options) from error
    return Embedded(sample, embed_tiles(sample.tiles, pack))


def _notes(real: GroupedTiles, training: Embedded | None) -> list[str]:
    grouping = f"Patients are told apart by {real.group_by}."
    if not real.group_by:
        grouping = "Nothing names the patients (--group), so each file counts as one, and intervals may be too narrow."
    return [grouping, *real.notes, *(f"Training tiles: {note}" for note in (training.real.notes if training else ()))]
