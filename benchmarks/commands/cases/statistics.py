"""Statistics on tables, bags and tiles."""

from benchmarks.commands.case import Case, Setup
from benchmarks.commands.cases.shared import bags, tiles
from benchmarks.commands.inputs.tables import write_features, write_outcomes
from benchmarks.commands.job import Job

COVARIATES = ["age", "stage"]


def crossval(at: Setup, patients: int, columns: int, targets: int) -> Job:
    tables = at.input(write_features, at.count(24, patients), at.fixed(20, columns), at.fixed(6, targets))
    return Job("crossval", radiomics=tables / "radiomics.csv", histology=tables / "histology.csv")


def on_outcomes(command: str, at: Setup, **keywords: object) -> Job:
    tables = at.input(write_outcomes, at.count(80, 300), at.fixed(3, 100))
    return Job(command, tables / "scores.csv", clinical=tables / "clinical.csv", time="time", event="event", **keywords)


def prognosis(at: Setup) -> Job:
    return on_outcomes("prognosis", at, covariates=COVARIATES, **at.if_quick(repeats=1, outer_folds=3, inner_folds=3))


def screen(at: Setup) -> Job:
    return Job("screen", bags(at) / "bags", labels=bags(at) / "labels.csv")


CASES = [
    # The shape of the public tables of TCGA's paired patients.
    Case("crossval:small", lambda at: crossval(at, 88, 36, 607)),
    # The paper's columns, and at ten times about as many patients as it had.
    Case("crossval:wide", lambda at: crossval(at, 94, 13_448, 768)),
    Case("survival", lambda at: on_outcomes("survival", at, covariates=COVARIATES)),
    Case("prognosis", prognosis, in_old=False),
    Case("network", lambda at: on_outcomes("network", at, use_scores=["signal", "noise"], factors=COVARIATES)),
    Case("screen", screen),
    Case("evaluate", lambda at: Job("evaluate", tiles(at, quick=12), pack=at.pack)),
]
