"""Drawing and scoring with a pack: a patient's predicted features, or those of a tile that the user gave."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.methods.patient import VirtualPatient
from vbiopsy.apps.explorer.framing import Frame, Framing
from vbiopsy.apps.explorer.pictures import Shown
from vbiopsy.apps.explorer.scores import Score, Scores
from vbiopsy.apps.explorer.sliders import Move, SliderGroup, Sliders, Subject
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.histology.tiles import Pixels, resize_tile


class Question(Settings):
    """About a patient, or about a tile's features, which the page keeps so that the server need not."""

    patient: str | None = None
    features: tuple[float, ...] = ()
    moves: tuple[Move, ...] = ()
    find: str = ""


@dataclass(frozen=True)
class ReadTile:
    frame: Frame
    given: Shown
    redrawn: Shown
    features: list[float]
    scores: list[Score]
    redrawn_scores: dict[str, float]


class Bench:
    def __init__(
        self, sliders: Sliders, scores: Scores, features: pd.DataFrame, trace: Callable[[str], VirtualPatient]
    ) -> None:
        """`features` has a row for each patient with a prediction, and `trace` leads from one to their radiomics."""
        self._sliders = sliders
        self._pack = sliders.pack
        self._scores = scores
        self._features = features
        self._trace = lru_cache(maxsize=1)(trace)
        self._tile = lru_cache(maxsize=1)(self._draw)  # the page asks for a tile, then for its scores
        self._scores_at_rest = lru_cache(maxsize=1)(lambda name: self._read(self._draw(Question(patient=name))))

    def sliders(self, question: Question) -> list[SliderGroup]:
        return self._sliders.groups(self._subject(question), question.find)

    def draw(self, question: Question) -> Shown:
        return Shown.drawn(self._tile(question), "Redrawn with the sliders")

    def score(self, question: Question) -> dict[str, float]:
        """Read from the drawn tile. A patient's score is a mosaic's, so it moves by as much as their tile's does."""
        scores = self._read(self._tile(question))
        if question.patient is None:
            return scores
        at_rest = self._scores_at_rest(question.patient)
        for stored in self._scores.of_patient(question.patient):
            if stored.name in scores:
                moved = stored.value + scores[stored.name] - at_rest[stored.name]
                scores[stored.name] = min(max(moved, 0), 1) if self._pack.scores[stored.name].probability else moved
        return scores

    def read_tile(self, content: bytes, framing: Framing) -> ReadTile:
        photo = framing.cut(content, self._pack.space.tile_um)
        features = self._pack.embed(resize_tile(photo.square, self._pack.space.tile_px)[None])
        at_rest = Question(features=features[0].tolist())
        return ReadTile(
            frame=Frame.of(photo),
            given=Shown.given(photo, "Your tile"),
            redrawn=Shown.drawn(self._tile(at_rest), "Redrawn from its features"),
            features=features[0].tolist(),
            scores=self._scores.of_tile(self._scores_of(features)),
            redrawn_scores=self.score(at_rest),
        )

    def _draw(self, question: Question) -> Pixels:
        return self._sliders.draw(self._subject(question), question.moves)

    def _read(self, tile: Pixels) -> dict[str, float]:
        return self._scores_of(self._pack.embed(tile[None], normalize=False))

    def _scores_of(self, features: np.ndarray) -> dict[str, float]:
        return self._pack.score(features).iloc[0].to_dict()

    def _subject(self, question: Question) -> Subject:
        name = question.patient
        if name is not None:
            if name not in self._features.index:
                raise InputError(f"patient {name} has no prediction to redraw; choose one who has a virtual biopsy")
            return Subject(self._features.loc[name].to_numpy(np.float32), partial(self._trace, name))
        width = self._pack.space.feature_dim
        if len(question.features) != width:
            raise InputError(f"the pack takes {width} features, got {len(question.features)}; give the tile again")
        return Subject(np.array(question.features, np.float32))
