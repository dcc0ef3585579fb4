"""The only part of the explorer that writes: a decision, a chosen mask, and taking either back."""

import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vbiopsy.apps.explorer.confined import inside
from vbiopsy.apps.explorer.review.queue import QueueEntry
from vbiopsy.apps.explorer.review.records import LiveRecords, Records
from vbiopsy.apps.explorer.review.scan import MASK_CHANGED, Scan
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.runs.folder import PRIVATE
from vbiopsy.runs.review import CHOSEN_FOLDER, REVIEW_FILE, Decision, editing_review

READ_ONLY = "the folder is read-only, so no decision can be saved; review a copy of it that you may write to"


class Verdict(Settings):
    patient: str
    seen: str | None
    """The digest of the patient's mask as the page was told it, or None if there was no mask."""
    decision: Literal["accept", "reject", "forget"]
    instead: str | None = None
    """The outline that is accepted in its place."""


class Undo(Settings):
    step: str


@dataclass(frozen=True)
class Decided:
    entry: QueueEntry
    step: str = ""
    """What undoes it."""


@dataclass(frozen=True)
class _Step:
    patient: str
    before: Decision | None
    after: Decision | None


class Decisions:
    def __init__(self, folder: Path, records: LiveRecords, scan_of: Callable[[str], Scan]) -> None:
        self._folder = folder
        self._records = records
        self._scan_of = scan_of
        self._steps: dict[str, _Step] = {}
        self._lock = threading.Lock()

    @property
    def can_be_saved(self) -> bool:
        return all(os.access(place, os.W_OK) for place in (self._folder, self._folder / PRIVATE))

    def decide(self, verdict: Verdict) -> Decided:
        name = verdict.patient
        with self._writing() as before:
            mask = before.mask(name)
            if (mask.digest if mask else None) != verdict.seen:
                raise InputError(f"patient {name}: {MASK_CHANGED}")
            self._store(verdict, before)
            self._records.reread_review()
            after = self._records.now()
        step = secrets.token_hex(8)
        self._steps[step] = _Step(name, before.review.decisions.get(name), after.review.decisions.get(name))
        return Decided(after.entry(name), step)

    def undo(self, asked: Undo) -> Decided:
        step = self._steps.get(asked.step)
        if step is None:
            raise InputError("that decision can no longer be undone; go to the patient, and take it back there")
        with self._writing() as records, editing_review(self._folder, records.desk.patients) as review:
            if review.decisions.get(step.patient) != step.after:
                raise InputError(f"patient {step.patient} has been decided again since; go there, and take that back")
            if step.before is None:
                review.forget(step.patient)
            else:
                review.decide(step.patient, step.before)
        del self._steps[asked.step]
        self._records.reread_review()
        return Decided(self._records.now().entry(step.patient))

    def _store(self, verdict: Verdict, records: Records) -> None:
        name = verdict.patient
        if verdict.decision == "forget":
            records.desk.forget(name)
        elif verdict.decision == "accept" and verdict.instead:
            inside(self._folder, CHOSEN_FOLDER)
            scan = self._scan_of(name)
            records.desk.choose(name, scan.study.grid.image(scan.outline(verdict.instead).whole()), scan.study)
        elif verdict.seen:
            records.desk.decide(name, verdict.seen, accepted=verdict.decision == "accept")
        else:
            raise InputError(f"patient {name} has no mask to {verdict.decision}; click on the tumor to segment it")

    @contextmanager
    def _writing(self) -> Iterator[Records]:
        if not self.can_be_saved:
            raise InputError(READ_ONLY)
        inside(self._folder, f"{PRIVATE}/review.lock")
        with self._lock:
            try:
                yield self._records.now()
            except OSError as error:
                raise InputError(f"{REVIEW_FILE} or the mask cannot be saved ({error.strerror}); try again") from error
