"""Training. Where a command is told how long to train, that grows tenfold, from a small part of its default."""

from pathlib import Path

from benchmarks.commands.case import Case, Setup
from benchmarks.commands.cases.shared import bags, other_tiles, tiles
from benchmarks.commands.job import Job


def train_segmenter(at: Setup) -> Job:
    training = {"simulated_held_out": at.count(1, 2), **at.if_quick(batch_size=1)}
    return Job("train segmenter", steps=at.count(1, 20), config=at.config(segmentation={"training": training}))


def train_generator(at: Setup) -> Job:
    pool = at.fixed(8, 128)
    return Job("train generator", tiles(at), tile_um=128, images=at.count(8, 256), pool=pool)


def on_bags(command: str, at: Setup) -> Job:
    quick = at.if_quick(config=at.config(scorers={"folds": 2, "max_steps": 20}))
    return Job(command, bags(at) / "bags", labels=bags(at) / "labels.csv", pack=at.pack, **quick)


def train_detector(at: Setup) -> Job:
    return on_bags("train detector", at)


def train_classifier(at: Setup) -> Job:
    return Job("train classifier", tiles(at), **at.if_quick(folds=2, augment=False))


def saved_classifier(at: Setup) -> Path:
    return at.results_of(train_classifier(at.at_most_usual)) / "classifier"


def train_ensemble(at: Setup) -> Job:
    return Job("train ensemble", tiles(at), **at.if_quick(folds=2, members=2, tile_px=32))


def train_augmented(at: Setup) -> Job:
    quick = at.if_quick(folds=2, patches=2, epochs=1, tile_px=32)
    folder = tiles(at, quick=32, usual=80)
    return Job("train augmented", folder, positive="high", generator_saw="nobody", pack=at.pack, **quick)


def train_mapper(at: Setup) -> Job:
    steps = at.count(1, 20)
    return Job("train mapper", tiles(at), classifier=saved_classifier(at), pack=at.pack, steps=steps)


def train_normalizer(at: Setup) -> Job:
    quick = at.if_quick(tile_px=32)
    return Job("train normalizer", tiles(at), other_tiles(at, 12, 200), steps=at.count(2, 50), **quick)


CASES = [
    Case("train-segmenter", train_segmenter),
    Case("train-generator", train_generator),
    Case("train-scorers", lambda at: on_bags("train scorers", at)),
    Case("train-classifier", train_classifier),
    Case("train-ensemble", train_ensemble),
    Case("train-augmented", train_augmented),
    Case("train-detector", train_detector),
    Case("train-mapper", train_mapper),
    Case("train-normalizer", train_normalizer),
]
