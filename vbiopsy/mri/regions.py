"""The parts of a chest that a segmenter tells apart."""

from enum import IntEnum


class Region(IntEnum):
    AIR = 0
    BREAST = 1
    """With its skin and the fat at its base."""
    CHEST_WALL = 2
    """Muscles and ribs, and the fat of the flanks and the armpits."""
    BEHIND_WALL = 3
    """Heart, lungs, liver and spleen."""


class Landmark(IntEnum):
    """Places that may overlap. A lymph node and a small tumor look alike, and differ in where they lie."""

    MOUND = 0
    """The breast under its skin and without the fat at its base."""
    AXILLA = 1
