"""Which sliders a patient or a tile has, and the tile that their positions give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vbiopsy.apps.explain.methods.directions import Direction, score_direction
from vbiopsy.apps.explain.methods.drawing import changed_tiles
from vbiopsy.apps.explain.methods.patient import LEAST_COHORT, VirtualPatient
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.histology.tiles import Pixels
from vbiopsy.inputs.names import position_of
from vbiopsy.packs.pack import Pack

MOST_LISTED = 4
REACH = 3.0

Kind = Literal["score", "direction", "radiomic"]


class Move(Settings):
    kind: Kind
    name: str
    value: float


@dataclass(frozen=True)
class Slider:
    name: str
    least: float = -REACH
    most: float = REACH
    start: float = 0.0
    relative: bool = True
    """Whether its value is a distance from the start, not a measurement."""
    failed: bool = False
    """Whether its score failed cross-validation."""


@dataclass(frozen=True)
class SliderGroup:
    kind: Kind
    title: str
    about: str
    sliders: Sequence[Slider] = ()
    n_found: int = 0


@dataclass(frozen=True, eq=False)
class Subject:
    features: np.ndarray
    patient: Callable[[], VirtualPatient] | None = None
    """Raises InputError where the prediction cannot be traced back to the radiomics."""


@dataclass(frozen=True)
class Sliders:
    pack: Pack
    directions: Sequence[Direction]
    failed_scores: frozenset[str]

    def groups(self, subject: Subject, find: str) -> list[SliderGroup]:
        """In each group, the first few whose names hold every word of `find`."""
        groups = []
        if self.pack.score_names:
            groups.append(self._score_group(find))
        if self.directions:
            about = "In standard deviations of the labelled tiles."
            groups.append(_group("direction", "Directions", about, self._direction_names, find, Slider))
        if subject.patient:
            try:
                groups.append(_radiomic_group(subject.patient(), find))
            except InputError as error:
                groups.append(SliderGroup("radiomic", "Radiomic features", f"No sliders: {error}."))
        return groups

    def draw(self, subject: Subject, moves: Sequence[Move]) -> Pixels:
        """The moves add up, so their order does not matter."""
        changed = subject.features
        radiomics = {move.name: move.value for move in moves if move.kind == "radiomic"}
        if radiomics:
            if subject.patient is None:
                raise InputError("a tile has no radiomics; choose a patient")
            patient = subject.patient()
            changed = patient.features_with(radiomics, follow=True)
        for move in moves:
            if move.kind != "radiomic":
                changed = self._direction(move, subject).walk(changed, np.array([move.value]))[0]
        return changed_tiles(self.pack, subject.features, changed[None])[0]

    def _score_group(self, find: str) -> SliderGroup:
        def slider(name: str) -> Slider:
            return Slider(name, failed=name in self.failed_scores)

        names = sorted(self.pack.score_names, key=lambda name: name in self.failed_scores)
        about = "Toward a lower or higher score, along its gradient."
        if self.failed_scores:
            about += " Those marked † failed cross-validation, and come last."
        return _group("score", "Scores", about, names, find, slider)

    @property
    def _direction_names(self) -> list[str]:
        return [direction.name for direction in self.directions]

    def _direction(self, move: Move, subject: Subject) -> Direction:
        if move.kind == "score":
            return score_direction(self.pack, move.name, subject.features[None])
        return self.directions[position_of(move.name, self._direction_names, "directions")]


def _group(
    kind: Kind, title: str, about: str, names: Sequence[str], find: str, slider: Callable[[str], Slider]
) -> SliderGroup:
    words = find.casefold().split()
    found = [name for name in names if all(word in name.casefold() for word in words)]
    found.sort(key=lambda name: name.casefold() != find.strip().casefold())  # a whole name is never crowded out
    return SliderGroup(kind, title, about, [slider(name) for name in found[:MOST_LISTED]], len(found))


def _radiomic_group(patient: VirtualPatient, find: str) -> SliderGroup:
    def slider(name: str) -> Slider:
        low, middle, high = patient.model.usual_values(name, 3).tolist()
        own = patient.value(name)
        start = middle if np.isnan(own) else own
        return Slider(name, min(low, start), max(high, start), start, relative=False)

    if not patient.model.knows_correlations:
        raise InputError(
            f"one feature alone hardly changes the tile, and {len(patient.model.cohort)} patients cannot show which "
            f"others would follow it; that takes a cohort of {LEAST_COHORT}"
        )
    about = "The most influential first, over their usual range. The others follow as they do across the cohort."
    return _group("radiomic", "Radiomic features", about, patient.model.by_influence, find, slider)
