"""What a folder says of its masks at this moment. A command may be repeated, or review.csv edited, during a review."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path

from vbiopsy.apps.explorer.confined import inside
from vbiopsy.apps.explorer.patients import read_statuses
from vbiopsy.apps.explorer.review.queue import QueueEntry, entry_of, queue_of
from vbiopsy.apps.study.imaging.review_desk import ReviewDesk
from vbiopsy.core.errors import InputError
from vbiopsy.runs.mask_records import MASKS_FILE, MaskRecord, MaskRecords
from vbiopsy.runs.resume import file_stamps
from vbiopsy.runs.review import REVIEW_FILE, Review
from vbiopsy.runs.status import STATUS_FILE, Status


@dataclass(frozen=True)
class Records:
    desk: ReviewDesk
    last_run: MaskRecords
    statuses: dict[str, Status]
    review: Review

    @property
    def queue(self) -> list[QueueEntry]:
        return queue_of(self.desk, self.review, self.statuses)

    def entry(self, name: str) -> QueueEntry:
        self._require(name)
        return entry_of(name, self.desk, self.review, self.statuses)

    def mask(self, name: str) -> MaskRecord | None:
        self._require(name)
        return self.desk.mask(name, self.review)

    def is_ahead_of_results(self, name: str) -> bool:
        """Whether the review has changed the patient's mask, or whether they are used, since the command ran."""
        if name not in self.last_run.patients or name not in self.statuses:
            return False
        if self.mask(name) != self.last_run.patients[name].in_use:
            return True
        standing = self.desk.standing(name, self.review)
        status = self.statuses[name].status
        if standing is None or status == "failed":
            return False
        return standing.is_used != (status in ("ok", "out-of-range"))

    def _require(self, name: str) -> None:
        if name not in self.last_run.patients:
            raise InputError(f"there is no patient {name!r} to review; choose one from the list")


class LiveRecords:
    """Each file is read again when it has changed."""

    def __init__(self, folder: Path, cohort: Path | None) -> None:
        self._folder = folder
        self._cohort = cohort
        self._lock = threading.Lock()
        self._records: Records | None = None
        self._run_stamp = ""
        self._review_stamp = ""

    def now(self) -> Records:
        with self._lock:
            run_stamp = file_stamps(inside(self._folder, name) for name in (MASKS_FILE, STATUS_FILE))
            review_stamp = file_stamps([inside(self._folder, REVIEW_FILE)])
            if self._records is None or run_stamp != self._run_stamp:
                desk = ReviewDesk(self._folder, self._cohort)
                statuses = read_statuses(self._folder) if (self._folder / STATUS_FILE).exists() else {}
                self._records = Records(desk, MaskRecords.read(self._folder / MASKS_FILE), statuses, desk.review())
            elif review_stamp != self._review_stamp:
                self._records = replace(self._records, review=self._records.desk.review())
            self._run_stamp = run_stamp
            self._review_stamp = review_stamp
            return self._records

    def reread_all(self) -> None:
        """Also the cohort table, which has no stamp here."""
        with self._lock:
            self._run_stamp = ""

    def reread_review(self) -> None:
        """After a write of our own, which a coarse clock could leave with the stamp of the one before."""
        with self._lock:
            self._review_stamp = ""
