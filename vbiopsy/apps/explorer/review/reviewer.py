"""What the page asks during a review."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from vbiopsy.apps.explorer.pictures import Shown, preview_pictures
from vbiopsy.apps.explorer.review.decisions import READ_ONLY, Decisions
from vbiopsy.apps.explorer.review.outlines import OutlineFacts
from vbiopsy.apps.explorer.review.pointing import Pointed, Voxel, segment_pointed
from vbiopsy.apps.explorer.review.queue import QueueEntry
from vbiopsy.apps.explorer.review.records import LiveRecords
from vbiopsy.apps.explorer.review.scan import PlaneQuestion, Scan
from vbiopsy.apps.explorer.review.shelf import Shelf
from vbiopsy.apps.explorer.review.volumes import VolumeFacts
from vbiopsy.apps.study.imaging.review_desk import ReviewDesk
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings


class CaseQuestion(Settings):
    patient: str
    following: str | None = None
    """Whose images to read meanwhile."""


class Ray(Settings):
    patient: str
    image: str
    axis: Literal[0, 1, 2]
    voxel: Voxel


@dataclass(frozen=True)
class Queue:
    entries: list[QueueEntry]
    read_only: str
    """Why nothing can be decided, or empty."""


@dataclass
class Case:
    entry: QueueEntry
    seen: str | None
    """The digest of the mask, which a decision must give back."""
    origin: str
    notes: tuple[str, ...] = ()
    volumes: VolumeFacts | None = None
    mask: OutlineFacts | None = None
    lesions: list[OutlineFacts] = field(default_factory=list)
    unreadable: str = ""
    """Why there are no volumes. The stored previews then stand in."""
    previews: list[Shown] = field(default_factory=list)


@dataclass(frozen=True)
class Proposal:
    outline: OutlineFacts
    doubts: tuple[str, ...]


class Reviewer:
    def __init__(self, folder: Path, cohort: Path | None, device: str) -> None:
        self.records = LiveRecords(folder, cohort)
        self.decisions = Decisions(folder, self.records, self._scan)
        self._device = device
        self._shelf = Shelf(self._open)
        self._shelved_for: ReviewDesk | None = None

    def close(self) -> None:
        self._shelf.close()

    def queue(self) -> Queue:
        return Queue(self.records.now().queue, "" if self.decisions.can_be_saved else READ_ONLY)

    def case(self, question: CaseQuestion) -> Case:
        name = question.patient
        records = self.records.now()
        mask = records.mask(name)
        case = Case(records.entry(name), mask.digest if mask else None, mask.origin if mask else "")
        try:
            preview = records.desk.preview(mask) if mask else None
        except InputError:
            preview = None  # the images matter more
        try:
            scan = self._scan(name)
            case.mask = scan.stored(mask).facts if mask else None
        except (InputError, OSError) as error:
            self.records.reread_all()  # by the next try, the table may have been corrected
            case.unreadable = str(error)
            case.previews = preview_pictures(name, preview) if preview else []
        else:
            case.notes = preview.notes if preview else scan.study.notes
            case.volumes = scan.volumes.facts
            case.lesions = [lesion.facts for lesion in scan.lesions]
            if question.following:
                self._shelf.fetch(question.following)
        return case

    def plane(self, question: PlaneQuestion) -> bytes:
        return self._scan(question.patient).plane(question)

    def brightest(self, ray: Ray) -> list[int]:
        return self._scan(ray.patient).volumes.brightest(ray.image, ray.axis, ray.voxel)

    def segment(self, pointed: Pointed) -> Proposal:
        """Nothing is written until the proposal is accepted."""
        scan = self._scan(pointed.patient)
        outline, doubts = segment_pointed(scan, pointed, self.records.now().desk.segmentation, self._device)
        scan.proposals.append(outline)
        return Proposal(outline.facts, doubts)

    def _scan(self, name: str) -> Scan:
        desk = self.records.now().desk
        if desk is not self._shelved_for:  # the command was repeated
            self._shelf.clear()
            self._shelved_for = desk
        return self._shelf.get(name)

    def _open(self, name: str) -> Scan:
        records = self.records.now()
        return Scan(records.desk, name, records.mask(name))
