"""`vbiopsy train augmented`: a classifier tuned on real and generated patches, against one tuned on real ones alone."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers import results
from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.fitting import held_out_verdicts
from vbiopsy.apps.classifiers.ensemble.model import ENSEMBLE_FOLDER, Ensemble, save_ensemble
from vbiopsy.apps.classifiers.ensemble.verdicts import Verdicts, fit_rule
from vbiopsy.apps.classifiers.options import TrainAugmentedOptions
from vbiopsy.apps.classifiers.patches import Patches, PatchMaker, resized
from vbiopsy.apps.classifiers.report import augmentation as page
from vbiopsy.apps.classifiers.report import ensemble as words
from vbiopsy.apps.classifiers.training_input import new_trainer, read_training_tiles
from vbiopsy.apps.classifiers.unseen import refuse_untrue_nobody, seen_by_generator, unseen_folds
from vbiopsy.classifiers.backbones import new_classifier
from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.classifiers.fit import Trainer
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE, Cutting
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.labelled_tiles import LabelledTiles
from vbiopsy.inputs.tile_collection import USUAL_TILE_PX, find_images
from vbiopsy.learn.tile_sets import join_tiles
from vbiopsy.packs.pack import Pack
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Section
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.results import Result, Results

# One of this many parts of the training patients is set aside to fix the thresholds.
THRESHOLD_PARTS = 4
MIN_PATIENTS_PER_CLASS = 4
_TABLES = ("risks.csv", "performance.csv", "gain.csv", "patches.csv")


@dataclass(frozen=True, eq=False)
class AugmentedResult(Result):
    ensemble: Ensemble
    """The augmented classifier with its thresholds, as an ensemble of one."""
    risks: pd.DataFrame
    """Each held-out patient's or slide's share of aggressive patches: `augmented` and `real_only`."""
    performance: pd.DataFrame
    gain: pd.DataFrame
    sections: tuple[Section, ...]


@dataclass(frozen=True)
class _Split:
    """Positions among the real tiles."""

    learn: np.ndarray
    thresholds: np.ndarray
    test: np.ndarray


@command
def train_augmented(options: TrainAugmentedOptions) -> AugmentedResult:
    options, pack = with_pack(options)
    settings = options.augmentation
    tile_px = options.cutting.tile_px or min(USUAL_TILE_PX, pack.space.tile_px)
    cutting = _cutting_for(pack, options)
    sharp = read_training_tiles(options, cutting)
    read = replace(sharp, tiles=resized(sharp.tiles, tile_px), tile_px=tile_px)
    cases = _checked_cases(read)
    backbone = options.backbone or DEFAULT_BACKBONE
    # A backbone that cannot be had is refused before hours of drawing.
    new_classifier(backbone, read.labels.targets, tile_px=tile_px, weights=options.weights)
    refuse_untrue_nobody(read, options.generator_saw, pack.name)
    seen = seen_by_generator(read, options.generator_saw)
    folds = unseen_folds(read, seen, settings.folds, options.seed)
    names = [*(f"fold-{fold + 1}" for fold in range(settings.folds)), "final"]
    splits = [_split(read, folds == fold + 1, options.seed) for fold in range(len(names))]  # the last tests nobody

    with Results(options, *results.VERDICT_FILES, "folds.csv", *_TABLES, ENSEMBLE_FOLDER) as folder:
        maker = PatchMaker(pack, sharp, settings, options.seed)
        patches = {
            name: maker.make(split.learn, folder.claim(f"patches/{name}"))
            for name, split in zip(names, splits, strict=True)
        }
        joined, drawn = _with_patches(read, list(patches.values()))
        trainer = new_trainer(options, joined, options.learning)
        ours = _cross_validate(trainer, cases, splits[:-1], drawn[:-1], options)
        theirs = _cross_validate(trainer, cases, splits[:-1], [rows[:0] for rows in drawn[:-1]], options)
        final = _fit(trainer, cases, splits[-1], drawn[-1], options)
        patients = results.training_record(read, np.zeros(len(read), int))
        final = final.trained_on(patients, options.learning.layers != "head")
        save_ensemble(folder.claim(ENSEMBLE_FOLDER), final)

        results.write_verdicts(folder, ours, read)
        risks = pd.DataFrame({"augmented": ours.pooled.scores.iloc[:, 0], "real_only": theirs.pooled.scores.iloc[:, 0]})
        measured = ours.measure(), theirs.measure()
        performance, gain = page.comparison_tables(*measured)
        listed = page.patch_table(patches, cases.names)
        for name, table in zip(_TABLES, (risks.reset_index(), performance, gain, listed), strict=True):
            folder.write_table(name, table)
        folder.settle(tile_px=tile_px, tile_um=cutting.tile_um, backbone=backbone)

        headline = page.comparison_headline(gain)
        last = patches["final"]
        methods = [
            page.describe_design(settings, THRESHOLD_PARTS, len(set(read.groups[~seen])), len(set(read.groups[seen]))),
            words.describe_learning(backbone, options.learning),
            words.describe_thresholds(settings),
        ]
        sections = (
            page.comparison_section(headline, performance, *measured),
            page.patches_section(last.chosen, last.tiles, read.tiles.rows(last.anchors), read.classes[1]),
            *results.closing_sections(read, final, cases.unit, methods),
        )
        notices = [*pack_notices(pack.manifest), *_notices(pack, read, options.generator_saw)]
        folder.finish("Augmentation with generated patches", sections, notices, read.statuses)
    return AugmentedResult(folder.path, headline, read.failures, final, risks, performance, gain, sections)


def _cutting_for(pack: Pack, options: TrainAugmentedOptions) -> Cutting:
    """Tiles are read no smaller than the pack's, or its generator would be asked for blurred ones."""
    cutting = options.cutting
    is_cut = cutting.mpp or find_images(options.tiles, options.out).kind == "slide"
    tile_um = cutting.tile_um or (pack.space.tile_um if is_cut else None)
    return cutting.model_copy(update={"tile_px": max(cutting.tile_px or 0, pack.space.tile_px), "tile_um": tile_um})


def _checked_cases(read: LabelledTiles) -> Cases:
    cases = results.training_cases(read)
    if len(read.labels.targets) > 1:
        raise InputError("patches are generated for one class of one target; give a single target")
    drawn = [place.name for place in read.places if place.synthetic]
    if drawn:
        raise InputError(
            f"{some_of(drawn, 3)} came from a generator, and the comparison needs real tiles; remove those"
        )
    return cases


def _split(read: LabelledTiles, test: np.ndarray, seed: int) -> _Split:
    rest = np.flatnonzero(~test)
    for code, name in enumerate(read.classes):
        patients = len(set(read.groups[rest][read.codes[rest] == code]))
        if patients < MIN_PATIENTS_PER_CLASS:
            raise InputError(
                f"a fold would train on {patients} patients with {name} tiles, and needs {MIN_PATIENTS_PER_CLASS}; "
                "add patients, or raise --folds"
            )
    aside = assign_folds(read.labels.rows(rest), read.groups[rest], THRESHOLD_PARTS, seed) == 0
    return _Split(rest[~aside], rest[aside], np.flatnonzero(test))


def _with_patches(read: LabelledTiles, patches: list[Patches]) -> tuple[LabelledTiles, list[np.ndarray]]:
    """The real tiles and then all the patches, and where among them each set of patches is.

    A patch has the label and the patient of the tile that it was made from.
    """
    like = np.concatenate([np.arange(len(read)), *(one.anchors for one in patches)])
    tiles = join_tiles(read.tiles, *(resized(one.tiles, read.tile_px) for one in patches))
    ends = np.cumsum([len(one.anchors) for one in patches[:-1]])
    return replace(read.rows(like), tiles=tiles), np.split(np.arange(len(read), len(like)), ends)


def _cross_validate(
    trainer: Trainer, cases: Cases, splits: list[_Split], drawn: list[np.ndarray], options: TrainAugmentedOptions
) -> Verdicts:
    parts = [
        held_out_verdicts(trainer, _fit(trainer, cases, split, rows, options), cases, split.test, fold)
        for fold, (split, rows) in enumerate(zip(splits, drawn, strict=True), start=1)
    ]
    return Verdicts.join(parts, cases)


def _fit(trainer: Trainer, cases: Cases, split: _Split, drawn: np.ndarray, options: TrainAugmentedOptions) -> Ensemble:
    """Generated patches make training no longer: an epoch is as many tiles as there are real ones."""
    classifier = trainer.fit(np.r_[split.learn, drawn], options.seed, epoch_tiles=len(split.learn))
    unseen = trainer.predict(classifier, split.thresholds)
    rule = fit_rule("vote", classifier.targets, unseen, cases.rows(split.thresholds), options.augmentation)
    return Ensemble.of([classifier], rule, cases.unit)


def _notices(pack: Pack, read: LabelledTiles, generator_saw: Path | str) -> list[str]:
    notices = [
        f"The comparison holds only if the generator of {pack.name} saw no patient who was tested. That rests on "
        f"--generator-saw {Path(generator_saw).name}, which cannot be checked against the pack."
    ]
    if read.tile_um and not 0.8 < read.tile_um / pack.space.tile_um < 1.25:
        notices.append(
            f"The tiles are {read.tile_um:g} µm wide, but the generator learned tiles of {pack.space.tile_um:g}."
        )
    return notices
