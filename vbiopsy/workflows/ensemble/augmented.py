"""`vbiopsy train augmented`: a classifier tuned on real and generated patches, against one tuned on real ones alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.classifiers.ensemble.cases import Cases
from vbiopsy.classifiers.ensemble.fitting import held_out_verdicts
from vbiopsy.classifiers.ensemble.model import ENSEMBLE_FOLDER, Ensemble, patient_digest, save_ensemble
from vbiopsy.classifiers.ensemble.performance import questions
from vbiopsy.classifiers.ensemble.settings import AugmentationSettings
from vbiopsy.classifiers.ensemble.verdicts import fit_rule
from vbiopsy.classifiers.fit import Trainer
from vbiopsy.classifiers.settings import DEFAULT_BACKBONE
from vbiopsy.classifiers.tiles import join_tiles
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.packs.pack import Pack, load_pack
from vbiopsy.report import augmentation as page
from vbiopsy.report import ensemble as words
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Section, render_page
from vbiopsy.workflows.config import ConfigSource, resolve_config, write_config
from vbiopsy.workflows.ensemble import results
from vbiopsy.workflows.ensemble.options import split_options
from vbiopsy.workflows.ensemble.patches import PatchMaker
from vbiopsy.workflows.ensemble.unseen import seen_by_generator, unseen_folds
from vbiopsy.workflows.folder import ResultsFolder
from vbiopsy.workflows.status import write_status
from vbiopsy.workflows.tiles.collection import find_images
from vbiopsy.workflows.tiles.labelled import LabelledTiles, read_labelled_tiles

# One of this many parts of the training patients is set aside to fix the thresholds.
THRESHOLD_PARTS = 4
MIN_PATIENTS_PER_CLASS = 4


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


def train_augmented(
    tiles: Path | str,
    *,
    generator_saw: Path | str,
    out: Path | str,
    labels: Path | str | None = None,
    target: str | None = None,
    group: str | None = None,
    positive: str | None = None,
    pack: Path | str | None = None,
    backbone: str | None = None,
    weights: Path | str | None = None,
    layers: str | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **options: object,
) -> AugmentedResult:
    """`generator_saw` is "nobody", a table of the patients who trained the pack's generator, or a folder of its images.

    `options` are fields of `AugmentationSettings`, `ClassifierSettings` and `Cutting`. The last stage is tuned.
    """
    config = resolve_config(config, pack=pack, seed=seed, device=device)
    options["layers"] = layers or "last"
    settings, learning, cutting = split_options(AugmentationSettings, "train augmented", options)
    opened = load_pack(config.pack, config.device, config.histology.extractor_weights)
    if cutting.mpp or find_images(tiles, out).kind == "slide":
        cutting = cutting.model_copy(update={"tile_um": cutting.tile_um or opened.space.tile_um})
    read = read_labelled_tiles(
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
    cases = _checked_cases(read)
    seen = seen_by_generator(read, generator_saw)
    folds = unseen_folds(read, seen, settings.folds, config.seed)
    names = [*(f"fold-{fold + 1}" for fold in range(settings.folds)), "final"]
    splits = [_split(read, folds == fold + 1, config.seed) for fold in range(len(names))]  # the last tests nobody

    with ResultsFolder(out, "train augmented") as folder:
        for name in (*results.VERDICT_FILES, "folds.csv", "risks.csv", "gain.csv", "patches.csv", ENSEMBLE_FOLDER):
            folder.check(name)
        maker = PatchMaker(opened, read, settings, config.seed)
        patches = [
            maker.make(split.learn, folder.claim(f"patches/{name}")) for name, split in zip(names, splits, strict=True)
        ]
        # A generated patch has the label and the patient of the tile that it was made from.
        like = np.concatenate([np.arange(len(read)), *(one.anchors for one in patches)])
        drawn_rows = np.split(np.arange(len(read), len(like)), np.cumsum([len(one.anchors) for one in patches]))
        everything = join_tiles(read.tiles, *(one.tiles for one in patches))
        trainer = Trainer(
            backbone or DEFAULT_BACKBONE,
            everything,
            read.labels.rows(like),
            learning,
            config.device,
            groups=read.groups[like],
            weights=weights,
            tile_um=read.tile_um,
        )

        augmented, real_only = [], []
        for fold, (split, drawn) in enumerate(zip(splits[:-1], drawn_rows, strict=False), start=1):
            for arm, added in ((augmented, drawn), (real_only, drawn[:0])):
                model = _fit(trainer, cases, split, added, settings, config.seed)
                arm.append(held_out_verdicts(trainer, model, cases, split.test, fold))
        final = _fit(trainer, cases, splits[-1], drawn_rows[settings.folds], settings, config.seed)
        final = final.trained_on(dict.fromkeys(map(patient_digest, read.groups), 0), learning.layers != "head")
        save_ensemble(folder.claim(ENSEMBLE_FOLDER), final)

        ours, theirs = results.join_folds(augmented, cases), results.join_folds(real_only, cases)
        results.write_verdicts(folder, *ours, read)
        risks = pd.DataFrame({"augmented": ours[1].scores.iloc[:, 0], "real_only": theirs[1].scores.iloc[:, 0]})
        asked = questions(*ours), questions(*theirs)
        performance, gain = page.comparison_tables(*asked)
        listed = page.patch_table(names, [(one.chosen, cases.names[one.anchors]) for one in patches])
        for name, table in {
            "risks": risks.reset_index(),
            "performance": performance,
            "gain": gain,
            "patches": listed,
        }.items():
            folder.write_table(f"{name}.csv", table)
        write_status(folder, read.statuses)
        write_config(folder, config)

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


def _checked_cases(read: LabelledTiles) -> Cases:
    cases = results.training_cases(read)
    if len(read.labels.targets) > 1 or len(read.classes) != 2:
        raise InputError(f"the classes are {some_of(read.classes, 8)}; name the one aggressive class with --positive")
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
