"""Search. The index grows tenfold."""

from pathlib import Path

from benchmarks.commands.case import Case, Setup
from benchmarks.commands.cases.shared import bags, other_tiles, tiles
from benchmarks.commands.cases.statistics import screen
from benchmarks.commands.inputs.tissue import write_ranked
from benchmarks.commands.job import OUT, Job


def add(at: Setup) -> Job:
    return Job("search add", tiles(at), index=OUT, **at.if_quick(tile_px=64))


def index(at: Setup) -> Path:
    return at.results_of(add(at))


def markers(at: Setup) -> Job:
    of_bags = at.results_of(Job("search add", bags(at) / "bags", index=OUT))
    return Job("search markers", at.results_of(screen(at)), index=of_bags)


def layers(at: Setup) -> Job:
    folder = at.input(write_ranked, at.count(3, 10))
    return Job("search layers", folder / "tiles", rankings=folder / "rankings.csv", **at.if_quick(tile_px=64))


CASES = [
    Case("search-add", add),
    Case("search-query", lambda at: Job("search query", other_tiles(at.at_most_usual, 1, 1), index=index(at))),
    # It has no folder of its own.
    Case("search-markers", markers, repeats=False),
    Case("search-precision", lambda at: Job("search precision", index(at))),
    Case("search-atlas", lambda at: Job("search atlas", index(at))),
    Case("search-layers", layers),
]
