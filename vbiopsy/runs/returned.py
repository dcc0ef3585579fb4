"""What a command returns, and what lets `load_results` give it again."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from vbiopsy.core.display import Description
from vbiopsy.core.errors import as_path, some_of
from vbiopsy.core.files import file_digest
from vbiopsy.core.settings import Document
from vbiopsy.runs.folder import PRIVATE
from vbiopsy.runs.invocation import current_invocation
from vbiopsy.runs.kept import Files
from vbiopsy.runs.notebook import REPORT_FILE, Report

if TYPE_CHECKING:
    from _typeshed import StrPath

_FAILURES_SHOWN = 3
_MAIN_TABLES = ("agreement", "scores", "performance", "survival", "binary_outcomes", "status")


class Tables(Mapping[str, pd.DataFrame]):
    """Each CSV file of the results, by its name without the ending. It is read when it is asked for."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._files.table_names:
            raise KeyError(f"there is no table {name!r}; there are {', '.join(self)}")
        return self._files.table(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._files.table_names)

    def __len__(self) -> int:
        return len(self._files.table_names)

    def __repr__(self) -> str:
        return f"Tables({', '.join(self)})"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a command that writes a results folder returns. Each adds its own tables."""

    folder: Path
    """While a command runs it always has one. Where Python gave no `out`, the caller gets None here."""
    headline: str
    """What came of it, in a sentence or two."""
    failures: tuple[str, ...]
    """A line for each patient or file that could not be done."""
    in_memory: Files | None = field(default=None, kw_only=True)

    def __init_subclass__(cls) -> None:
        # Or `dataclass` would write one that prints every picture of the report.
        setattr(cls, "__repr__", Result.__repr__)  # noqa: B010 (mypy refuses the assignment)

    @property
    def files(self) -> Files:
        return self.in_memory or Files(self.folder)

    @property
    def tables(self) -> Tables:
        return Tables(self.files)

    @property
    def report(self) -> Report:
        """The page itself, which a notebook shows in place."""
        return Report(self.files.read(REPORT_FILE).decode())

    def save(self, folder: "StrPath") -> Path:
        """Write all the files to a new folder, as `out` would have."""
        return self.files.write(as_path("folder", folder, "the path of a new folder").expanduser())

    def read_json(self, name: str) -> dict[str, Any]:
        return json.loads(self.files.read(name))

    def __repr__(self) -> str:
        return repr(self._described({}))

    def _repr_html_(self) -> str:
        names = [name for name in _MAIN_TABLES if name in self.files.table_names] or list(self.tables)
        tables = {name: self.tables[name] for name in names[:2]}
        shown = {name: table.reset_index(drop=table.index.name is None) for name, table in tables.items()}
        return self._described(shown)._repr_html_()

    def _described(self, tables: Mapping[str, pd.DataFrame]) -> Description:
        facts = {"Result": self.headline}
        if self.failures:
            facts[f"Failures ({len(self.failures)})"] = some_of(self.failures, _FAILURES_SHOWN)
        facts["Tables"] = ", ".join(self.tables) or "none"
        facts["Folder"] = str(self.folder) if self.in_memory is None else "none; `save(folder)` writes one"
        if not self.files.has(REPORT_FILE):
            return Description(type(self).__name__, (), facts, tables)
        report = self.report
        return Description(report.title, report.warnings, facts | {"Report": "`report` shows it"}, tables)


class Ending(Document):
    """The parts of a result that no other file holds."""

    FORMAT: ClassVar[str] = "vbiopsy ending"
    FILE: ClassVar[str] = f"{PRIVATE}/ending.json"
    LEDGER: ClassVar[str] = f"{PRIVATE}/ledger.json"

    headline: str
    failures: tuple[str, ...]
    ledger_digest: str
    """It tells whether something that writes no ending, such as an older release, has used the folder since."""


def record_ending(result: Result) -> None:
    ledger = result.folder / Ending.LEDGER
    if ledger.is_file():
        shorten = current_invocation().shorten
        failures = tuple(map(shorten, result.failures))
        ending = Ending(headline=shorten(result.headline), failures=failures, ledger_digest=file_digest(ledger))
        ending.write(result.folder / Ending.FILE)


def link_tables(holder: Any, files: Files) -> None:
    """Link each DataFrame among the fields to the file that has its name."""
    for each in fields(holder):
        value = getattr(holder, each.name)
        if isinstance(value, pd.DataFrame) and files.has(f"{each.name}.csv"):
            files.link(value, f"{each.name}.csv")
        elif is_dataclass(value) and not isinstance(value, type):
            link_tables(value, files)
