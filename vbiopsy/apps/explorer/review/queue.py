"""Who is to be reviewed, in which order, and why."""

from collections.abc import Mapping
from dataclasses import dataclass

from vbiopsy.apps.study.imaging.review_desk import ReviewDesk
from vbiopsy.runs.review import Review
from vbiopsy.runs.status import Status

NO_MASK = "no-mask"
_RANKS = {"needs-review": 0, "taken": 0, NO_MASK: 1, "undoubted": 2, "accepted": 3, "rejected": 3}


@dataclass(frozen=True)
class QueueEntry:
    name: str
    kind: str
    """A `State` of the patient's standing, or NO_MASK."""
    reasons: tuple[str, ...]


def entry_of(name: str, desk: ReviewDesk, review: Review, statuses: Mapping[str, Status]) -> QueueEntry:
    standing = desk.standing(name, review)
    status = statuses.get(name, Status(name))
    if standing is None:
        return QueueEntry(name, NO_MASK, (status.message,) if status.message else ())
    mask = desk.mask(name, review)
    # A mask that no run has seen is not the one that failed.
    failed = status.status == "failed" and status.stage == "radiomics" and mask and mask.cached
    return QueueEntry(name, standing.state, (*standing.remarks, status.message) if failed else standing.remarks)


def queue_of(desk: ReviewDesk, review: Review, statuses: Mapping[str, Status]) -> list[QueueEntry]:
    """The doubtful first and the decided last; otherwise in the cohort's order."""
    entries = [entry_of(name, desk, review, statuses) for name in desk.patients]
    return sorted(entries, key=lambda entry: _RANKS[entry.kind])
