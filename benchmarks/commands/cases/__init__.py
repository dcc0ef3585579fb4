"""The cases, by area.

Options are at their defaults, but for the length of a training and for what makes the quick size quick.
"""

from benchmarks.commands.cases import catalogs, explain, search, slides, statistics, study, training

_AREAS = study, slides, statistics, catalogs, training, explain, search
CASES = {case.name: case for area in _AREAS for case in area.CASES}
TARGET_1 = ("demo", "run:model", "segment", "score:tile", "crossval:small")
"""The jobs at which users wait most often."""
