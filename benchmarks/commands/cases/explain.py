"""Explanations and reader studies. The tiles or patients that are given grow tenfold; the examples drawn do not."""

from benchmarks.commands.case import Case, Setup
from benchmarks.commands.cases.shared import other_tiles, tiles
from benchmarks.commands.cases.study import smallest_study
from benchmarks.commands.cases.training import saved_classifier, train_mapper
from benchmarks.commands.inputs.tables import write_readings
from benchmarks.commands.job import Job

SCORES = {"pancancer": "breast_grade", "starter": "malignant"}


def transition(at: Setup) -> Job:
    return Job("explain transition", tiles(at), target="label", pack=at.pack, **at.if_quick(examples=1, steps=3))


def between(at: Setup) -> Job:
    return Job("explain between", tiles(at, 2, 10), other_tiles(at, 1, 10), pack=at.pack, **at.if_quick(steps=3))


def of_classifier(command: str, at: Setup, quick: dict[str, int], **keywords: object) -> Job:
    keywords |= at.if_quick(examples=1, **quick)
    return Job(command, tiles(at, quick=12), classifier=saved_classifier(at), pack=at.pack, **keywords)


def attention(at: Setup) -> Job:
    """Of the bundled packs, only starter's scorers have attention."""
    quick = at.if_quick(examples=1, grid=3)
    return Job("explain attention", tiles(at, quick=12), pack="starter", score=SCORES["starter"], **quick)


def counterfactual(at: Setup) -> Job:
    mapper = at.results_of(train_mapper(at.at_most_usual)) / "mapper"
    return of_classifier("explain counterfactual", at, {"steps": 3}, mapper=mapper)


def of_patients(command: str, at: Setup, **keywords: object) -> Job:
    patients = [f"sim-{number:03}" for number in range(1, at.count(1, 1) + 1)]
    keywords |= at.if_quick(steps=3)
    return Job(command, at.results_of(smallest_study(at)), patient=patients, score=SCORES[at.pack], **keywords)


def reader_results(at: Setup) -> Job:
    folder = at.input(write_readings, at.count(20, 60))
    return Job("explain reader-results", folder / "answers", key=folder / "key.csv")


def reader_sheet(at: Setup) -> Job:
    return Job("explain reader-sheet", other_tiles(at, 12, 200), items=at.count(12, 60))


CASES = [
    Case("explain-transition", transition),
    Case("explain-between", between),
    Case("explain-descent", lambda at: of_classifier("explain descent", at, {"steps": 3})),
    Case("explain-audit", lambda at: of_classifier("explain audit", at, {"steps": 3, "sample": 10, "components": 1})),
    Case("explain-attention", attention),
    Case("explain-cam", lambda at: of_classifier("explain cam", at, {})),
    Case("explain-counterfactual", counterfactual),
    Case("explain-patient", lambda at: of_patients("explain patient", at)),
    Case("explain-radiomic", lambda at: of_patients("explain radiomic", at, **at.if_quick(examples=1))),
    Case("explain-reader-sheet", reader_sheet),
    Case("explain-reader-results", reader_results),
]
