"""Slides and tiles."""

from benchmarks.commands.case import Case
from benchmarks.commands.inputs.tissue import write_tiles
from benchmarks.commands.job import Job

CASES = [
    Case("score:tile", lambda at: Job("score", at.input(write_tiles, at.count(1, 1)), pack=at.pack)),
]
