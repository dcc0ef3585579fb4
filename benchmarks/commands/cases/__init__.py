"""The cases, by area. Options are at their defaults, but for what makes the quick size quick."""

from benchmarks.commands.cases import slides, statistics, study

CASES = {case.name: case for area in (study, slides, statistics) for case in area.CASES}
TARGET_1 = ("demo", "run:model", "segment", "score:tile", "crossval:small")
"""The jobs at which users wait most often."""
