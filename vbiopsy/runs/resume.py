"""Finished work, kept under a key made from everything that it depends on."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from vbiopsy.core.files import atomic_folder
from vbiopsy.core.space import FeatureSpace
from vbiopsy.runs.folder import ResultsFolder

PACKAGE = Path(__file__).parent.parent
_INCOMPLETE_FILE = "incomplete"

Record = TypeVar("Record")


@dataclass(frozen=True)
class Entry:
    """One stage of one patient. Its folder exists only once the stage is whole."""

    path: Path

    @classmethod
    def of(cls, folder: ResultsFolder, stage: str, name: str, *depends_on: object) -> "Entry":
        return cls(stage_folder(folder, stage) / fingerprint(name) / fingerprint(*depends_on))

    @property
    def key(self) -> str:
        return self.path.name

    @property
    def done(self) -> bool:
        return self.path.is_dir()

    @property
    def is_final(self) -> bool:
        return self.done and not (self.path / _INCOMPLETE_FILE).exists()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a folder to fill. It replaces this patient's earlier entries, so the cache does not grow."""
        with atomic_folder(self.path) as temporary:
            yield temporary
        for outdated in set(self.path.parent.iterdir()) - {self.path}:
            shutil.rmtree(outdated, ignore_errors=True)


def mark_incomplete(stored: Path) -> None:
    """Tell an entry that is being written that some input could not be read. The fault may be the network's."""
    (stored / _INCOMPLETE_FILE).touch()


def stage_folder(folder: ResultsFolder, stage: str) -> Path:
    return folder.private.resolve() / "cache" / stage


def keys_of(entries: Mapping[str, Entry]) -> list[tuple[str, str]]:
    """What a stage depends on when it takes these patients' entries, in this order."""
    return [(name, entry.key) for name, entry in entries.items()]


def reuse_or_make(
    folder: ResultsFolder, stage: str, depends_on: Sequence[object], make: Callable[[], Record], kind: type[Record]
) -> Record:
    """Run a stage of the whole cohort, unless it has run on the same inputs and all that it wrote is intact."""
    entry, adapter = Entry.of(folder, "cohort", stage, depends_on), TypeAdapter(kind)
    if keep_outputs(folder, entry):
        return adapter.validate_json((entry.path / "record.json").read_bytes())

    earlier = len(folder.claimed)
    record = make()
    folder.seal()
    with entry.writing() as stored:
        note_outputs(folder, stored, folder.claimed[earlier:])
        (stored / "record.json").write_bytes(adapter.dump_json(record))
    return record


def note_outputs(folder: ResultsFolder, stored: Path, names: Iterable[str]) -> None:
    """Tell an entry that is being written which files of the results its work made."""
    outputs = {name: folder.intact_digest(name) for name in names}
    (stored / "outputs.json").write_text(json.dumps(outputs), encoding="utf-8")


def keep_outputs(folder: ResultsFolder, entry: Entry) -> bool:
    """Whether the entry is done and the files that its work made are intact. They then count as this run's."""
    if not entry.done:
        return False
    outputs = json.loads((entry.path / "outputs.json").read_bytes())
    if any(folder.intact_digest(name) != digest for name, digest in outputs.items()):
        return False
    for name in outputs:
        folder.keep(name)
    return True


def fingerprint(*parts: object) -> str:
    """A digest of settings, dataclasses, paths and plain values."""
    text = json.dumps(to_jsonable_python(parts, inf_nan_mode="strings"), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def file_stamps(paths: Iterable[Path]) -> str:
    """Changes when any of these files, or any file in these folders, is added, removed, replaced or edited."""
    stamps = []
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            try:
                status = file.stat()
            except OSError:
                stamps.append((ascii(file), 0, 0, 0))
            else:  # copying tools restore the modification time, but cannot restore the change time
                stamps.append((ascii(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return fingerprint(stamps)


def weights_stamp(space: FeatureSpace, weights: Path | None) -> str | None:
    """Changes with an extractor's local weights. Where the space has their digest, that says it all."""
    if weights is None or space.weights_digest:
        return None
    return file_stamps([weights.expanduser()])


@cache
def code_digest(*parts: str) -> str:
    """Changes when an upgrade changes these folders or files of vbiopsy, so that older results are not served."""
    digest = hashlib.sha256()
    for part in parts:
        path = PACKAGE / part
        files = [path] if path.is_file() else sorted(path.rglob("*"))
        code = [file for file in files if file.suffix in (".py", ".html", ".css", ".js")]
        if not code:
            raise FileNotFoundError(f"vbiopsy has no part {part!r}, so a change of it would go unnoticed")
        for file in code:
            digest.update(file.read_bytes())
    return digest.hexdigest()
