"""What became of each patient."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Literal

import pandas as pd

from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import current_invocation

STATUS_FILE = "status.csv"


@dataclass(frozen=True)
class Status:
    patient: str
    status: Literal["ok", "failed", "out-of-range", "needs-review", "rejected"] = "ok"
    stage: str = ""
    message: str = ""

    @property
    def is_open(self) -> bool:
        """Whether someone still has to act: a rejection, unlike these, is the user's own last word."""
        return self.status in ("failed", "needs-review")

    def __str__(self) -> str:
        waits = " needs review" if self.status == "needs-review" else ""
        return f"patient {self.patient}{waits}: {self.message}"


def cohort_statuses(
    patients: Iterable[str], problems: Mapping[str, Status], notes: Mapping[str, Sequence[str]]
) -> tuple[Status, ...]:
    """One status a patient. Where there was no problem, the message holds what was chosen or doubted on the way."""
    shorten = current_invocation().shorten
    statuses = (problems.get(name) or Status(name, message="; ".join(notes.get(name, ()))) for name in patients)
    return tuple(replace(status, message=shorten(status.message)) for status in statuses)


def status_table(statuses: Iterable[Status]) -> pd.DataFrame:
    return pd.DataFrame(map(astuple, statuses), columns=["patient", "status", "stage", "message"])


def write_status(folder: ResultsFolder, statuses: Iterable[Status]) -> None:
    folder.write_table(STATUS_FILE, status_table(statuses))


def failures_among(statuses: Iterable[Status]) -> tuple[str, ...]:
    """Where the statuses are those of files, which are not called patients."""
    return tuple(f"{status.patient}: {status.message}" for status in statuses if status.status == "failed")
