"""One patient's images and outlines, open for viewing."""

from collections import deque
from typing import Literal

import numpy as np

from vbiopsy.apps.explorer.review.outlines import Outline
from vbiopsy.apps.explorer.review.volumes import SUBTRACTION, Volumes
from vbiopsy.apps.study.imaging.review_desk import ReviewDesk
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.runs.mask_records import MaskRecord

SHOWN, OTHER_LESION = 1, 2
"""The bits of a plane's flags."""
MASK_CHANGED = "the mask has changed since it was shown; look at it again"
_MOST_PROPOSALS = 8


class PlaneQuestion(Settings):
    patient: str
    image: str
    axis: Literal[0, 1, 2]
    index: int | None = None
    """None asks for the projection."""
    outline: str | None = None


class Scan:
    def __init__(self, desk: ReviewDesk, patient: str, mask: MaskRecord | None) -> None:
        self._desk = desk
        self._patient = patient
        self.study = desk.read_study(patient)
        self.volumes = Volumes(self.study)
        labels = desk.read_lesions(patient, self.study)
        self.lesions = [] if labels is None else Outline.each_of(labels, self.study)
        self.proposals: deque[Outline] = deque(maxlen=_MOST_PROPOSALS)
        self._stored: dict[str, Outline] = {}
        # What the page asks for first is made now, which for the next patient is ahead of time.
        self.volumes.projection(SUBTRACTION, self.volumes.facts.projection_axis)
        if mask:
            self.stored(mask)

    def stored(self, mask: MaskRecord) -> Outline:
        if mask.digest not in self._stored:
            self._stored[mask.digest] = Outline.of(self._desk.read_mask(self._patient, mask, self.study), self.study)
        return self._stored[mask.digest]

    def outline(self, wanted: str) -> Outline:
        for outline in (*self._stored.values(), *self.lesions, *self.proposals):
            if outline.id == wanted:
                return outline
        raise InputError(f"patient {self._patient}: {MASK_CHANGED}")

    def plane(self, question: PlaneQuestion) -> bytes:
        """Row by row, the values as little-endian float32, and then one byte of flags for each."""
        if question.index is None:
            values = self.volumes.projection(question.image, question.axis)
        else:
            values = self.volumes.section(question.image, question.axis, question.index)
        flags = np.zeros(values.shape, np.uint8)
        for lesion in self.lesions:
            if lesion.id != question.outline:
                lesion.mark(flags, OTHER_LESION, question.axis, question.index)
        if question.outline:
            self.outline(question.outline).mark(flags, SHOWN, question.axis, question.index)
        return values.astype("<f4").tobytes() + flags.tobytes()
