"""`vbiopsy train augmented`: a classifier tuned on real and generated patches, against one tuned on real ones alone."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers import results
from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.fitting import held_out_verdicts
from vbiopsy.apps.classifiers.ensemble.model import ENSEMBLE_FOLDER, Ensemble, save_ensemble
from vbiopsy.apps.classifiers.ensemble.performance import questions
from vbiopsy.apps.classifiers.ensemble.settings import AugmentationSettings
from vbiopsy.apps.classifiers.ensemble.verdicts import Verdicts, fit_rule
from vbiopsy.apps.classifiers.patches import Patches, PatchMaker, resized
from vbiopsy.apps.classifiers.report import augmentation as page
from vbiopsy.apps.classifiers.report import ensemble as words
from vbiopsy.apps.classifiers.split_options import split_options
from vbiopsy.apps.classifiers.unseen import refuse_untrue_nobody, seen_by_generator, unseen_folds
from vbiopsy.classifiers.backbones import new_classifier
from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.classifiers.fit import Trainer
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE, ClassifierSettings, Cutting
from vbiopsy.classifiers.tiles import join_tiles
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.labelled_tiles import LabelledTiles, read_labelled_tiles
from vbiopsy.inputs.tile_collection import USUAL_TILE_PX, find_images
from vbiopsy.packs.pack import Pack
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Section, render_page
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.pack_choice import open_pack
from vbiopsy.runs.status import write_status

# One of this many parts of the training patients is set aside to fix the thresholds.
THRESHOLD_PARTS = 4
MIN_PATIENTS_PER_CLASS = 4
_TABLES = ("risks.csv", "performance.csv", "gain.csv", "patches.csv")


@dataclass(frozen=True)
class AugmentedResult:
    folder: Path
    ensemble: Ensemble
    """The augmented classifier with its thresholds, as an ensemble of one."""
    risks: pd.DataFrame
    """Each held-out patient's or slide's share of aggressive patches: `augmented` and `real_only`."""
    performance: pd.DataFrame
    gain: pd.DataFrame
    sections: tuple[Section, ...]
    headline: str
    failures: tuple[str, ...]


@dataclass(frozen=True)
class _Split:
    """Positions among the real tiles."""

    learn: np.ndarray
    thresholds: np.ndarray
    test: np.ndarray


@command
def train_augmented(
    tiles: Path | str,
    *,
    positive: str,
    generator_saw: Path | str,
    out: Path | str,
    labels: Path | str | None = None,
    target: str | None = None,
    group: str | None = None,
    pack: Path | str | None = None,
    backbone: str | None = None,
    weights: Path | str | None = None,
    layers: str | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> AugmentedResult:
    """`positive` is the aggressive class.

    `generator_saw` is "nobody", a table of the patients who trained the pack's generator, or a folder of its images.
    `options` are fields of `AugmentationSettings`, `ClassifierSettings` and `Cutting`. The last stage is tuned.
    """
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    options["layers"] = layers or "last"
    settings, learning, cutting = split_options(AugmentationSettings, "train augmented", options)
    config, opened = open_pack(config, out)
    tile_px = cutting.tile_px or min(USUAL_TILE_PX, opened.space.tile_px)
    cutting = _for_pack(cutting, opened, cut=bool(cutting.mpp) or find_images(tiles, out).kind == "slide")
    sharp = read_labelled_tiles(
        tiles,
        labels,
        target,
        group,
        positive=positive,
        cutting=cutting,
        settings=config.histology,
        seed=config.seed,
        skip=out,
    )
    read = replace(sharp, tiles=resized(sharp.tiles, tile_px), tile_px=tile_px)
    cases = _checked_cases(read)
    backbone, weights = backbone or DEFAULT_BACKBONE, Path(weights) if weights else None
    new_classifier(backbone, read.labels.targets, tile_px=tile_px, weights=weights)  # refused before hours of drawing
    refuse_untrue_nobody(read, generator_saw, opened.name)
    seen = seen_by_generator(read, generator_saw)
    folds = unseen_folds(read, seen, settings.folds, config.seed)
    names = [*(f"fold-{fold + 1}" for fold in range(settings.folds)), "final"]
    splits = [_split(read, folds == fold + 1, config.seed) for fold in range(len(names))]  # the last tests nobody

    with ResultsFolder(out, "train augmented") as folder:
        for name in (*results.VERDICT_FILES, "folds.csv", *_TABLES, ENSEMBLE_FOLDER):
            folder.check(name)
        maker = PatchMaker(opened, sharp, settings, config.seed)
        patches = [
            maker.make(split.learn, folder.claim(f"patches/{name}")) for name, split in zip(names, splits, strict=True)
        ]
        trainer, drawn = _trainer(read, patches, backbone, weights, learning, opened)
        ours = _cross_validate(trainer, cases, splits[:-1], drawn[:-1], settings, config.seed)
        theirs = _cross_validate(trainer, cases, splits[:-1], [rows[:0] for rows in drawn[:-1]], settings, config.seed)
        final = _fit(trainer, cases, splits[-1], drawn[-1], settings, config.seed)
        final = final.trained_on(results.training_record(read, np.zeros(len(read), int)), learning.layers != "head")
        save_ensemble(folder.claim(ENSEMBLE_FOLDER), final)

        results.write_verdicts(folder, *ours, read)
        risks = pd.DataFrame({"augmented": ours[1].scores.iloc[:, 0], "real_only": theirs[1].scores.iloc[:, 0]})
        asked = questions(*ours), questions(*theirs)
        performance, gain = page.comparison_tables(*asked)
        listed = page.patch_table(names, [(one.chosen, cases.names[one.anchors]) for one in patches])
        for name, table in zip(_TABLES, (risks.reset_index(), performance, gain, listed), strict=True):
            folder.write_table(name, table)
        write_status(folder, read.statuses)
        write_config(folder, config, cutting, learning, settings, backbone=final.members[0].spec.backbone)

        headline, last = page.comparison_headline(gain), patches[-1]
        methods = [
            page.describe_design(settings, THRESHOLD_PARTS, len(set(read.groups[~seen])), len(set(read.groups[seen]))),
            words.describe_learning(final.members[0].spec.backbone, learning),
            words.describe_thresholds(settings),
            words.describe_rule(final),
        ]
        sections = (
            page.comparison_section(headline, performance, *asked),
            page.patches_section(last.chosen, last.tiles, read.tiles.rows(last.anchors), read.classes[1]),
            *results.closing_sections(read, methods, words.threshold_blocks(final.spec.rule, cases.unit)),
        )
        notices = [*pack_notices(opened.manifest), *_notices(opened, read, generator_saw)]
        folder.write_text("report.html", render_page("Augmentation with generated patches", sections, notices))
    return AugmentedResult(folder.path, final, risks, performance, gain, sections, headline, read.failures)


def _for_pack(cutting: Cutting, pack: Pack, cut: bool) -> Cutting:
    """Tiles are read no smaller than the pack's, or its generator would be asked for blurred ones."""
    tile_um = cutting.tile_um or (pack.space.tile_um if cut else None)
    return cutting.model_copy(update={"tile_px": max(cutting.tile_px or 0, pack.space.tile_px), "tile_um": tile_um})


def _checked_cases(read: LabelledTiles) -> Cases:
    cases = results.training_cases(read)
    if len(read.labels.targets) > 1:
        raise InputError("patches are generated for one class of one target; give a single target")
    if drawn := [place.name for place in read.places if place.synthetic]:
        raise InputError(
            f"{some_of(drawn, 3)} came from a generator, and the comparison needs real tiles; remove those"
        )
    return cases


def _split(read: LabelledTiles, test: np.ndarray, seed: int) -> _Split:
    rest = np.flatnonzero(~test)
    for code, name in enumerate(read.classes):
        if (patients := len(set(read.groups[rest][read.codes[rest] == code]))) < MIN_PATIENTS_PER_CLASS:
            raise InputError(
                f"a fold would train on {patients} patients with {name} tiles, and needs {MIN_PATIENTS_PER_CLASS}; "
                "add patients, or raise --folds"
            )
    aside = assign_folds(read.labels.rows(rest), read.groups[rest], THRESHOLD_PARTS, seed) == 0
    return _Split(rest[~aside], rest[aside], np.flatnonzero(test))


def _trainer(
    read: LabelledTiles,
    patches: list[Patches],
    backbone: str,
    weights: Path | None,
    learning: ClassifierSettings,
    pack: Pack,
) -> tuple[Trainer, list[np.ndarray]]:
    """One trainer for the real tiles and all the patches, and where in it each set of patches is.

    A patch has the label and the patient of the tile that it was made from.
    """
    like = np.concatenate([np.arange(len(read)), *(one.anchors for one in patches)])
    tiles = join_tiles(read.tiles, *(resized(one.tiles, read.tile_px) for one in patches))
    labels, groups = read.labels.rows(like), read.groups[like]
    trainer = Trainer(
        backbone, tiles, labels, learning, pack.device, groups=groups, weights=weights, tile_um=read.tile_um
    )
    return trainer, np.split(np.arange(len(read), len(like)), np.cumsum([len(one.anchors) for one in patches[:-1]]))


def _cross_validate(
    trainer: Trainer,
    cases: Cases,
    splits: list[_Split],
    drawn: list[np.ndarray],
    settings: AugmentationSettings,
    seed: int,
) -> tuple[Verdicts, Verdicts]:
    parts = [
        held_out_verdicts(trainer, _fit(trainer, cases, split, rows, settings, seed), cases, split.test, fold)
        for fold, (split, rows) in enumerate(zip(splits, drawn, strict=True), start=1)
    ]
    return results.join_folds(parts, cases)


def _fit(
    trainer: Trainer, cases: Cases, split: _Split, drawn: np.ndarray, settings: AugmentationSettings, seed: int
) -> Ensemble:
    """Generated patches make training no longer: an epoch is as many tiles as there are real ones."""
    classifier = trainer.fit(np.r_[split.learn, drawn], seed, epoch_tiles=len(split.learn))
    unseen = trainer.predict(classifier, split.thresholds)
    rule = fit_rule("vote", classifier.targets, unseen, cases.rows(split.thresholds), settings)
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
