"""Work on one slide or bag after another, which a repeat takes up where a killed command left it."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from vbiopsy.core.progress import track
from vbiopsy.inputs.specimens import Specimen, Specimens
from vbiopsy.report.tumor import ShownChoice
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.pack_choice import remembering_pack
from vbiopsy.runs.resume import (
    Entry,
    code_digest,
    fingerprint,
    keep_outputs,
    mark_incomplete,
    note_outputs,
    stage_folder,
)
from vbiopsy.runs.status import Status

_CODE = ("apps/slides", "core", "gan", "histology", "inputs", "learn", "packs", "report", "scoring")
_READING_FILE, _RECORD_FILE = "reading.json", "record.json"


class SlideRecord(BaseModel):
    """What a command's tables and report need of one slide."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


Record = TypeVar("Record", bound=SlideRecord)


class _Reading(BaseModel):
    status: Status
    choices: list[ShownChoice]


@dataclass(frozen=True)
class Finished(Generic[Record]):
    name: str
    record: Record
    folder: Path
    """With any files that the work put there."""


def each_slide(
    specimens: Specimens,
    folder: ResultsFolder,
    config: Config,
    work: Callable[[Specimen, Path], Record],
    kind: type[Record],
    depends_on: Callable[[str], object],
) -> Iterator[Finished[Record]]:
    """`depends_on` gives what the work on a slide depends on, beside the slide and the pack. Failures are retried."""
    pack = specimens.pack
    shared = fingerprint(pack.digest, pack.manifest, pack.score_names, str(pack.device), code_digest(*_CODE))
    with remembering_pack(folder, config):
        for name in track(specimens.found.names, f"Reading {specimens.kind}s"):
            entry = Entry.of(folder, folder.command, name, specimens.key_of(name), depends_on(name), shared)
            if entry.is_final and keep_outputs(folder, entry):
                reading = _Reading.model_validate_json((entry.path / _READING_FILE).read_bytes())
                specimens.statuses.append(reading.status)
                specimens.choices += reading.choices
            elif not _fill(entry, name, specimens, folder, work):
                continue
            yield Finished(name, kind.model_validate_json((entry.path / _RECORD_FILE).read_bytes()), entry.path)
    specimens.require_some()


def forget_slides(folder: ResultsFolder) -> None:
    shutil.rmtree(stage_folder(folder, folder.command), ignore_errors=True)


def _fill(
    entry: Entry, name: str, specimens: Specimens, folder: ResultsFolder, work: Callable[[Specimen, Path], SlideRecord]
) -> bool:
    """Whether the slide could be read."""
    n_claimed = len(folder.claimed)
    n_choices = len(specimens.choices)
    specimen = specimens.read(name)
    if specimen is None:
        return False
    reading = _Reading(status=specimens.statuses[-1], choices=specimens.choices[n_choices:])
    with entry.writing() as stored:
        (stored / _RECORD_FILE).write_text(work(specimen, stored).model_dump_json(), encoding="utf-8")
        (stored / _READING_FILE).write_text(reading.model_dump_json(), encoding="utf-8")
        note_outputs(folder, stored, folder.claimed[n_claimed:])
        if not specimen.is_whole:
            mark_incomplete(stored)
    return True
