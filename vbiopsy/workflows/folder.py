"""A folder of results: one writer at a time, and no harm to files that vbiopsy did not write."""

import hashlib
import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from filelock import FileLock, Timeout

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import TEMPORARY_PREFIX, atomic_file, file_digest
from vbiopsy.core.settings import Document, Settings

if TYPE_CHECKING:
    import pandas as pd

PRIVATE = ".vbiopsy"
_DESKTOP_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


class Output(Settings):
    command: str
    digest: str | None = None
    """Empty while the output is being written."""


class Ledger(Document):
    FORMAT = "vbiopsy results folder"
    outputs: dict[str, Output]


class ResultsFolder:
    """Use as a context manager, and `claim` each output before writing it.

    `report` is removed when the first output is claimed and is to be written last, so a folder that has its report is
    whole. A successful run removes what an earlier run of the same command wrote and this one did not.
    `replaces` names other commands whose outputs this one may overwrite.
    """

    def __init__(
        self, path: Path | str, command: str, *, replaces: Collection[str] = (), report: str = "report.html"
    ) -> None:
        self.path = Path(path)
        self.private = self.path / PRIVATE
        self.command = command
        self.report = report
        self.claimed: list[str] = []
        self._replaces = {command, *replaces}
        self._outputs: dict[str, Output] = {}
        self._kept: set[str] = set()
        self._lock = FileLock(self.private / "lock", blocking=False)

    def __enter__(self) -> Self:
        try:
            self.private.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout as error:
            raise InputError(
                f"another vbiopsy command is writing to {self.path}; wait, or choose another --out"
            ) from error
        except OSError as error:
            raise InputError(f"{self.path} cannot hold results ({error.strerror}); choose another --out") from error
        try:
            self._outputs = _read_ledger(self.private)
            self.check(self.report)
        except BaseException:
            self._lock.release()
            raise
        for place in {self.private, *((self.path / name).parent for name in self._outputs)}:
            for leftover in place.glob(f"{TEMPORARY_PREFIX}*"):
                _remove(leftover)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if kind is None:
                self._remove_stale()
                self.seal()
            else:
                with suppress(OSError):  # the disk may be full, and the journal still tells what is ours
                    self.seal()
        finally:
            self._lock.release()

    def check(self, name: str) -> None:
        """Refuse now, before hours of work, if `name` could not be claimed."""
        path, output = self.path / name, self._outputs.get(name)
        if not path.exists() and not path.is_symlink():
            return
        if output is None:
            raise InputError(f"{path} exists and vbiopsy did not write it; move it, or choose another --out")
        if output.command not in self._replaces:
            raise InputError(f"{path} is a result of `vbiopsy {output.command}`; choose another --out")
        if output.digest not in (None, _digest(path)):
            raise InputError(f"{path} was changed after vbiopsy wrote it; move it, or choose another --out")

    def claim(self, name: str) -> Path:
        """The path of a file or subfolder that this run is about to write, atomically."""
        path = self.path / name
        self.check(name)
        if not self.claimed and name != self.report:
            (self.path / self.report).unlink(missing_ok=True)
        with (self.private / "journal").open("a", encoding="utf-8") as journal:
            journal.write(f"\n{json.dumps([name, self.command])}")
        self._outputs[name] = Output(command=self.command)
        self.claimed.append(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def intact_digest(self, name: str) -> str | None:
        """The digest of an output, if it is still as this command or one that it replaces wrote it."""
        output, path = self._outputs.get(name), self.path / name
        if output and output.command in self._replaces and path.exists() and output.digest == _digest(path):
            return output.digest
        return None

    def keep(self, name: str) -> None:
        """Count an earlier output as part of this run, without writing it again."""
        if output := self._outputs.get(name):
            self._kept.add(name)
            self._outputs[name] = Output(command=self.command, digest=output.digest)

    def disown(self, name: str) -> None:
        """Treat an earlier output as the user's own file from now on."""
        self._outputs.pop(name, None)

    def seal(self) -> None:
        """Record the digests of what has been written so far."""
        for name in set(self.claimed):
            if not (self.path / name).exists():
                self._outputs.pop(name, None)
            elif self._outputs[name].digest is None:
                self._outputs[name] = Output(command=self.command, digest=_digest(self.path / name))
        Ledger(outputs=self._outputs).write(self.private / "ledger.json")
        (self.private / "journal").unlink(missing_ok=True)

    def write_table(self, name: str, frame: "pd.DataFrame") -> Path:
        from vbiopsy.core.tables import write_table

        write_table(frame, self.claim(name))
        return self.path / name

    def write_text(self, name: str, text: str) -> Path:
        with atomic_file(self.claim(name)) as temporary:
            temporary.write_text(text, encoding="utf-8")
        return self.path / name

    def copy(self, name: str, source: Path) -> Path:
        if self.intact_digest(name) == file_digest(source):
            self.keep(name)
        else:
            with atomic_file(self.claim(name)) as temporary:
                shutil.copyfile(source, temporary)
        return self.path / name

    def _remove_stale(self) -> None:
        for name in set(self._outputs) - set(self.claimed) - self._kept:
            output, path = self._outputs[name], self.path / name
            if output.command == self.command:
                if path.exists() and output.digest in (None, _digest(path)):
                    _remove(path)
                del self._outputs[name]


def writer_of(path: Path) -> str | None:
    """The command that wrote a file at the top of a results folder, if one did."""
    output = _read_ledger(path.parent / PRIVATE).get(path.name)
    return output.command if output and path.exists() else None


def _read_ledger(private: Path) -> dict[str, Output]:
    """The ledger of the last finished run, and the claims that a killed one left in the journal."""
    ledger, journal = private / "ledger.json", private / "journal"
    outputs = dict(Ledger.read(ledger).outputs) if ledger.exists() else {}
    for line in journal.read_text(encoding="utf-8").splitlines() if journal.exists() else []:
        with suppress(ValueError):  # a line cut short was never acted on
            name, command = json.loads(line)
            outputs[name] = Output(command=command)
    # The folder may have come from someone else, and its ledger decides what is removed.
    root = private.parent.resolve()
    return {name: output for name, output in outputs.items() if root in (root / name).resolve().parents}


def _digest(path: Path) -> str:
    if not path.is_dir():
        return file_digest(path)
    files = sorted(file for file in path.rglob("*") if file.is_file() and file.name not in _DESKTOP_LITTER)
    listing = [(file.relative_to(path).as_posix(), file_digest(file)) for file in files]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
