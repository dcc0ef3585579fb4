"""Inputs that several areas use."""

from pathlib import Path

from benchmarks.commands.case import Setup
from benchmarks.commands.inputs.tables import write_bags
from benchmarks.commands.inputs.tissue import write_tiles


def tiles(at: Setup, quick: int = 24, usual: int = 200) -> Path:
    """Labelled `low` and `high`."""
    return at.input(write_tiles, at.count(quick, usual), at.fixed(2, 4))


def other_tiles(at: Setup, quick: int, usual: int) -> Path:
    """Of other patients, a tile each."""
    return at.input(write_tiles, at.count(quick, usual), 1, 1)


def bags(at: Setup) -> Path:
    """It holds bags/ and labels.csv."""
    return at.input(write_bags, at.count(30, 100), at.fixed(8, 200), at.pack)
