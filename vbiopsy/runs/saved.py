"""Opening the folder of a finished command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import vbiopsy
from vbiopsy.core.errors import InputError, as_path
from vbiopsy.core.files import file_digest
from vbiopsy.runs.config import CONFIG_FILE, read_yaml
from vbiopsy.runs.folder import PRIVATE, writer_of
from vbiopsy.runs.kept import Files
from vbiopsy.runs.notebook import REPORT_FILE, Report
from vbiopsy.runs.returned import Ending, Result
from vbiopsy.runs.status import STATUS_FILE, Status

_LAST_WRITTEN = (REPORT_FILE, STATUS_FILE, CONFIG_FILE, "check.csv", "plan.csv")


@dataclass(frozen=True, eq=False)
class SavedResult(Result):
    """Each table is also an attribute, as `scores` is for scores.csv."""

    command: str
    """Empty for a folder of release 0.2.0 that was copied without its hidden part."""

    @property
    def summary(self) -> dict[str, Any] | pd.DataFrame:
        return self.tables["summary"] if "summary" in self.tables else self.read_json("summary.json")

    @property
    def statuses(self) -> tuple[Status, ...]:
        return _statuses(self.files)

    @property
    def model(self) -> Any:
        """The model that a study fitted."""
        return vbiopsy.load_model(self.folder)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self.files.table_names:
            raise AttributeError(f"these results have no {name}.csv; their tables are {', '.join(self.tables)}")
        return self.tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]


def load_results(folder: str | Path) -> SavedResult:
    """Open the folder that a command wrote, in this release or an earlier one. Nothing in it is changed or run."""
    path = _find(as_path("folder", folder, "the path that was a command's `out`").expanduser())
    command = _command(path)
    if _was_cut_short(path, command):
        raise InputError(f"the command that wrote {folder} has not finished; wait for it, or run it again to resume")
    if (path / Ending.FILE).is_file() and (path / Ending.LEDGER).is_file():
        ending = Ending.read(path / Ending.FILE)
        if ending.ledger_digest == file_digest(path / Ending.LEDGER):
            return SavedResult(path, ending.headline, ending.failures, command)
    files = Files(path)
    headline = Report(files.read(REPORT_FILE).decode()).summary if files.has(REPORT_FILE) else ""
    return SavedResult(path, headline or f"Results of `vbiopsy {command}`.", _failures(files), command)


def _find(given: Path) -> Path:
    for folder in given, given / "results":  # where `demo` puts them
        if (folder / PRIVATE).is_dir() or ((folder / CONFIG_FILE).is_file() and any(folder.glob("*.csv"))):
            return folder
    raise InputError(f"{given} holds no results of vbiopsy; give the folder that was a command's `out`")


def _command(folder: Path) -> str:
    writers = [writer_of(folder / name) for name in _LAST_WRITTEN]
    recorded = read_yaml(folder / CONFIG_FILE).get("command") if (folder / CONFIG_FILE).is_file() else None
    return next(filter(None, [*writers, recorded]), "")


def _was_cut_short(folder: Path, command: str) -> bool:
    """A run removes the report as it starts to write, and its journal stays until it has succeeded."""
    if (folder / REPORT_FILE).is_file():
        return False
    return (folder / PRIVATE / "journal").exists() or not (command or (folder / Ending.LEDGER).is_file())


def _statuses(files: Files) -> tuple[Status, ...]:
    rows = files.table("status").reset_index().fillna("")
    return tuple(Status(*row) for row in rows[["patient", "status", "stage", "message"]].itertuples(index=False))


def _failures(files: Files) -> tuple[str, ...]:
    if not files.has(STATUS_FILE):
        return ()
    predicted = files.table("folds").index if files.has("folds.csv") else ()
    return tuple(
        str(status)
        for status in _statuses(files)
        if status.status not in ("ok", "rejected") and (status.is_open or status.patient not in predicted)
    )
