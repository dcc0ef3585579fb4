"""What became of each patient."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Literal

import pandas as pd

from vbiopsy.workflows.folder import ResultsFolder


@dataclass(frozen=True)
class Status:
    patient: str
    status: Literal["ok", "failed", "out-of-range"] = "ok"
    stage: str = ""
    message: str = ""

    def __str__(self) -> str:
        return f"patient {self.patient}: {self.message}"


def status_table(statuses: Iterable[Status]) -> pd.DataFrame:
    return pd.DataFrame(map(astuple, statuses), columns=["patient", "status", "stage", "message"])


def write_status(folder: ResultsFolder, statuses: Iterable[Status]) -> None:
    folder.write_table("status.csv", status_table(statuses))
