"""A folder of results: one writer at a time, and no harm to files that vbiopsy did not write."""

import hashlib
import json
import shutil
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from filelock import FileLock, Timeout

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import TEMPORARY_PREFIX, atomic_file, file_digest, guarding
from vbiopsy.core.settings import Document, Settings
from vbiopsy.runs.invocation import current_invocation

if TYPE_CHECKING:
    import pandas as pd

PRIVATE = ".vbiopsy"
TILE_FEATURES = f"{PRIVATE}/cache/tiles"
_DESKTOP_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


class Output(Settings):
    command: str
    digest: str | None = None
    """Empty if it was never finished."""


class Ledger(Document):
    FORMAT = "vbiopsy results folder"
    outputs: dict[str, Output]


class ResultsFolder:
    """Use as a context manager, and `claim` each output before writing it.

    A file is replaced or removed only while it has the digest that was recorded for it, and the running command was
    not given it. The digest is recorded before the file takes its place, so this also holds after a kill.

    `report` is removed when the first output is claimed and is to be written last, so a folder that has its report is
    whole. A successful run removes what an earlier run of the same command wrote and this one did not.
    `outputs` are checked on entering, so that a refusal comes before hours of work. One that ends in a slash
    stands for the files that were written in that subfolder.
    `replaces` names other commands whose outputs this one may overwrite.
    """

    def __init__(
        self,
        path: Path | str,
        command: str,
        *outputs: str,
        replaces: Collection[str] = (),
        report: str = "report.html",
    ) -> None:
        self.path = Path(path)
        self.private = self.path / PRIVATE
        self.command = command
        self.report = report
        self._expected = (report, *outputs)
        self.claimed: list[str] = []
        self._replaces = {command, *replaces}
        self._invocation = current_invocation()
        self._outputs: dict[str, Output] = {}
        self._kept: set[str] = set()
        self._claimed_as: dict[Path, str] = {}
        self._inputs: set[Path] = set()
        self._held = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as held:
            try:
                self.private.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(self.private / "lock", blocking=False))
            except Timeout as error:
                raise InputError(
                    f"another vbiopsy command is writing to {self.path}; wait, or choose another --out"
                ) from error
            except OSError as error:
                raise InputError(f"{self.path} cannot hold results ({error.strerror}); choose another --out") from error
            self._outputs = _read_ledger(self.private)
            self.protect(*self._invocation.inputs)
            for name in self._expected:
                earlier = [output for output in self._outputs if output.startswith(name)]
                for output in earlier if name.endswith("/") else [name]:
                    self.check(output)
            places = {(self.path / name).parent for name in self._outputs}
            for place in {self.private, self.path / TILE_FEATURES, *places}:
                for leftover in place.glob(f"{TEMPORARY_PREFIX}*"):
                    _remove(leftover)
            held.enter_context(guarding(self._record))
            self._held = held.pop_all()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._held:
            if kind is None:  # otherwise the journal tells what is ours, as after a kill
                self._remove_stale()
                self.seal()

    def protect(self, *inputs: Path) -> None:
        """Neither replace nor remove these files and folders. Those that a `command` was given are protected anyway."""
        root = self.path.resolve()
        self._inputs |= {path for path in map(Path.resolve, inputs) if root in path.parents}

    def check(self, name: str) -> None:
        """Refuse now, before hours of work, if `name` could not be claimed."""
        path, output = self.path / name, self._outputs.get(name)
        if not path.exists() and not path.is_symlink():
            return
        if output is None:
            raise InputError(f"{path} exists and vbiopsy did not write it; move it, or choose another --out")
        if output.command not in self._replaces:
            raise InputError(f"{path} is a result of `vbiopsy {output.command}`; choose another --out")
        if self._is_input(name):
            raise InputError(f"{path} is an input of this command, and would be replaced; choose another --out")
        if not self._is_intact(name):
            raise InputError(f"{path} was changed after vbiopsy wrote it; move it, or choose another --out")

    def claim(self, name: str) -> Path:
        """The path of a file or subfolder that this run is about to write, with `atomic_file` or `atomic_folder`."""
        path = self.path / name
        self.check(name)
        if not self.claimed and name != self.report:
            self.check(self.report)
            (self.path / self.report).unlink(missing_ok=True)
        self._note(name, self._outputs[name].digest if path.exists() else None)
        self.claimed.append(name)
        self._claimed_as[path.absolute()] = name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def record_growth(self, name: str) -> None:
        """After each change inside a claimed subfolder, so that it is known as ours if the run is cut short."""
        self._note(name, _digest(self.path / name))

    def intact_digest(self, name: str) -> str | None:
        """The digest of an output, if it is still as this command or one that it replaces wrote it."""
        output = self._outputs.get(name)
        if output and output.command in self._replaces and self._is_intact(name):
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
        """Bring the ledger up to date, with new outputs that were not written atomically too."""
        for name in self._outputs.keys() & self.claimed:
            if not (self.path / name).exists():
                del self._outputs[name]
            elif self._outputs[name].digest is None:
                self._outputs[name] = Output(command=self.command, digest=_digest(self.path / name))
        Ledger(outputs=self._outputs).write(self.private / "ledger.json")
        (self.private / "journal").unlink(missing_ok=True)

    def write_table(self, name: str, frame: "pd.DataFrame") -> Path:
        from vbiopsy.core.tables import write_table

        if "message" in frame:
            frame = frame.assign(message=frame["message"].map(self._shorten_cell))
        write_table(frame, self.claim(name))
        return self.path / name

    def write_tables(self, tables: Mapping[str, "pd.DataFrame"]) -> None:
        """Those that have rows, by their names."""
        for name, table in tables.items():
            if len(table):
                self.write_table(name, table)

    def write_text(self, name: str, text: str) -> Path:
        if name.endswith(".html"):
            text = self._invocation.shorten_page(text)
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

    def _shorten_cell(self, cell: object) -> object:
        return self._invocation.shorten(cell) if isinstance(cell, str) else cell

    def _record(self, path: Path, finished: Path) -> None:
        """Called just before `finished` takes the place of `path`, which may have been edited since it was claimed."""
        name = self._claimed_as.get(path.absolute())
        if name is not None:
            self.check(name)
            self._note(name, _digest(finished))

    def _note(self, name: str, digest: str | None) -> None:
        with (self.private / "journal").open("a", encoding="utf-8") as journal:
            journal.write(f"\n{json.dumps([name, self.command, digest])}")
        self._outputs[name] = Output(command=self.command, digest=digest)

    def _is_intact(self, name: str) -> bool:
        return _has_digest(self.path / name, self._outputs[name].digest)

    def _is_input(self, name: str) -> bool:
        path = (self.path / name).resolve()
        if not self._inputs.isdisjoint([path, *path.parents]):
            return True
        return path.is_dir() and any(path in given.parents for given in self._inputs)

    def _remove_stale(self) -> None:
        for name in set(self._outputs) - set(self.claimed) - self._kept:
            writer = self._outputs[name].command
            if writer in self._replaces and self._is_input(name):
                self.disown(name)
            elif writer == self.command:
                if self._is_intact(name):
                    _remove(self.path / name)
                self.disown(name)


def writer_of(path: Path) -> str | None:
    """The command that wrote a file at the top of a results folder, if one did."""
    output = _read_ledger(path.parent / PRIVATE).get(path.name)
    return output.command if output and path.exists() else None


def _read_ledger(private: Path) -> dict[str, Output]:
    """The ledger of the last finished run, and what a killed one left in the journal."""
    ledger, journal = private / "ledger.json", private / "journal"
    root = private.parent.resolve()
    outputs = dict(Ledger.read(ledger).outputs) if ledger.exists() else {}
    for line in journal.read_text(encoding="utf-8").splitlines() if journal.exists() else []:
        with suppress(ValueError):  # a line cut short was never acted on
            name, command, digest = json.loads(line)
            # The kill may have come between the line and the renaming, which leaves the earlier file in place.
            if name not in outputs or (_is_inside(root, name) and _has_digest(root / name, digest)):
                outputs[name] = Output(command=command, digest=digest)
    return {name: output for name, output in outputs.items() if _is_inside(root, name)}


def _is_inside(root: Path, name: str) -> bool:
    """The folder may have come from someone else, and its ledger decides what is removed."""
    return root in (root / name).resolve().parents


def _has_digest(path: Path, digest: str | None) -> bool:
    return digest is not None and path.exists() and _digest(path) == digest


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
