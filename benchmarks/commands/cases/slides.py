"""Slides and tiles."""

from pathlib import Path

from benchmarks.commands.case import Case, Setup
from benchmarks.commands.cases.shared import other_tiles
from benchmarks.commands.cases.training import saved_classifier, train_detector
from benchmarks.commands.inputs.tissue import write_cores, write_slides, write_tiles
from benchmarks.commands.job import Job


def slides(at: Setup) -> Path:
    """A usual slide has 484 tiles of 128 µm."""
    return at.input(write_slides, at.count(1, 1), at.fixed(2, 22))


def on_slides(command: str, at: Setup) -> Job:
    return Job(command, slides(at) / "slides", roi=slides(at) / "roi", pack=at.pack)


def detect(at: Setup) -> Job:
    detector = at.results_of(train_detector(at.at_most_usual)) / "detector"
    return Job("detect", slides(at) / "slides", detector=detector, pack=at.pack)


CASES = [
    Case("embed", lambda at: on_slides("embed", at)),
    Case("reconstruct", lambda at: on_slides("reconstruct", at)),
    Case("score:tile", lambda at: Job("score", at.input(write_tiles, at.count(1, 1)), pack=at.pack)),
    Case("score:slide", lambda at: on_slides("score", at)),
    Case("classify", lambda at: Job("classify", other_tiles(at, 12, 200), classifier=saved_classifier(at))),
    Case("detect", detect),
    Case("cores", lambda at: Job("cores", at.input(write_cores, at.count(2, 10), at.fixed(512, 2048)))),
]
