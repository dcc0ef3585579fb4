"""What an index records of each file: its identity, slide, patient and labels."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from vbiopsy.apps.search.index.catalog import Source
from vbiopsy.core.files import file_digest
from vbiopsy.core.tables import column_key
from vbiopsy.core.tables.columns import is_row_numbers_name
from vbiopsy.histology.inputs import Kind
from vbiopsy.inputs.file_table import SLIDE_KEYS, FileTable

WHOLE_FILE_BYTES = 2**26
SAMPLED_BLOCKS, BLOCK_BYTES = 64, 2**16
_NOT_LABELS = ("name", "slide", "patient", "person", "file", "filename", "path", "filepath")


def content_digest(path: Path, kind: Kind) -> str:
    """Of a large slide only samples are read: all of it would take longer than embedding its tiles."""
    size = path.stat().st_size
    if kind != "slide" or size <= WHOLE_FILE_BYTES:
        return file_digest(path)[:32]
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for block in range(SAMPLED_BLOCKS):
            file.seek((size - BLOCK_BYTES) * block // (SAMPLED_BLOCKS - 1))
            digest.update(file.read(BLOCK_BYTES))
    return digest.hexdigest()[:32]


def describe_sources(files: FileTable, kind: Kind, stored: Iterable[Source]) -> dict[str, Source]:
    """By file name. A label's column and value are spelt as they first were, whatever their letter case."""
    columns, values = dict[str, str](), dict[tuple[str, str], str]()

    def respelt(labels: Iterable[tuple[str, str]]) -> dict[str, str]:
        keyed = ((columns.setdefault(column_key(name), name), value) for name, value in labels)
        return {name: values.setdefault((name, value.casefold()), value) for name, value in keyed}

    for source in stored:
        respelt(source.labels.items())
    keys, sources = [column_key(name) for name in files.rows.columns], {}
    for (name, *cells), group in zip(files.rows.itertuples(), files.groups, strict=True):
        known = [
            (key, column, cell) for key, column, cell in zip(keys, files.rows, cells, strict=True) if pd.notna(cell)
        ]
        patient = group if files.group_by or kind != "tile" else ""
        slide = next((cell for key, _, cell in known if key in SLIDE_KEYS), None)
        labels = respelt(
            (column, cell) for key, column, cell in known if key not in _NOT_LABELS and not is_row_numbers_name(column)
        )
        sources[name] = Source(name, slide or (group if kind == "tile" else name), patient, labels=labels)
    return sources


def relabelled(stored: Source, described: Source, *, regroup: bool) -> Source:
    """A table that names no patients leaves the known ones alone."""
    patient = described.patient if regroup or not stored.patient else stored.patient
    slide = stored.slide if described.slide == described.name else described.slide
    return replace(stored, slide=slide, patient=patient, labels={**stored.labels, **described.labels})
