"""Picking a published pack's files from a record or an archive. What is absent or ambiguous is never guessed."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.packs.archive import ARCHIVE_SUFFIXES
from vbiopsy.packs.published import PUBLISHED, PublishedPack
from vbiopsy.packs.zenodo import Record, RemoteFile, record_page
from vbiopsy.scoring.slideflow import FOLDER_PREFIX, PARAMS_FILE, WEIGHT_FILES

_MOST_LISTED = 40
_IMPORT_BY_HAND = "unpack the right files and give them to `vbiopsy models import`"


def choose_download(pack: PublishedPack, record: Record, with_scorers: bool) -> RemoteFile:
    expected = pack.scorers_archive if with_scorers else pack.generator_archive
    if expected:
        found = [file for file in record.files if file.key.lower() == expected.lower()]
    else:
        usable = [file for file in record.files if file.key.lower().endswith((".pkl", *ARCHIVE_SUFFIXES))]
        named = [file for file in usable if pack.is_named_in(file.key)]
        found = named or [file for file in usable if not _names_an_extractor(file.key)]
    if len(found) != 1:
        raise InputError(
            f"expected {expected or f'one file for {pack.extractor}'} in {record_page(record.number)}, which holds: "
            f"{some_of(record.files, _MOST_LISTED) or 'no file'}; download the right one and give it to --archive"
        )
    return found[0]


def could_be_snapshot(pack: PublishedPack, name: str) -> bool:
    path = PurePosixPath(name.lower())
    unnamed = "snapshot" in path.name and not _names_an_extractor(name)
    return path.suffix == ".pkl" and not path.name.startswith(".") and (pack.is_named_in(name) or unnamed)


def is_scorer_file(name: str) -> bool:
    return f"/{FOLDER_PREFIX}" in name and name.endswith(tuple(f"/{file}" for file in (PARAMS_FILE, *WEIGHT_FILES)))


def choose_snapshot(pack: PublishedPack, names: Sequence[str]) -> str:
    """`names` are paths that start with the name of the archive or folder."""
    found = [name for name in names if could_be_snapshot(pack, name)]
    if not any(map(pack.is_named_in, found)) and any(_names_an_extractor(name) for name in names if ".pkl" in name):
        found = []  # where the others are named after their extractors, an unnamed one is something else
    found = _prefer(found, pack.is_named_in)
    found = _prefer(found, lambda name: name.lower().endswith(f"final_models/{pack.extractor}/snapshot.pkl"))
    found = _prefer(found, lambda name: "snapshot" in PurePosixPath(name).name.lower())
    if len(found) > 1:
        raise InputError(f"several files could be the generator: {some_of(found, _MOST_LISTED)}; {_IMPORT_BY_HAND}")
    if not found:
        raise InputError(f"found no snapshot.pkl for {pack.extractor} among {_outline(names)}; {_IMPORT_BY_HAND}")
    return found[0]


def choose_scorers(names: Sequence[str]) -> list[str]:
    files = [PurePosixPath(name) for name in names]
    found = [
        str(file.parent) for file in files if file.name == PARAMS_FILE and file.parent.name.startswith(FOLDER_PREFIX)
    ]
    if not found:
        raise InputError(
            f"found no scorers (mil/{FOLDER_PREFIX}<name>/{PARAMS_FILE}) among {_outline(names)}; "
            "use the archive that holds them, or add --no-scorers to take the generator alone"
        )
    return sorted(_prefer(found, lambda folder: f"PRETRAINED_MODELS/mil/{FOLDER_PREFIX}" in folder))


def _names_an_extractor(name: str) -> bool:
    return any(pack.is_named_in(name) for pack in PUBLISHED.values())


def _prefer(names: list[str], better: Callable[[str], bool]) -> list[str]:
    return [name for name in names if better(name)] or names


def _outline(names: Sequence[str]) -> str:
    """The files, or as many levels of their folders as fit in a message."""
    for depth in range(6, 0, -1):
        counts = Counter("/".join(name.split("/")[: depth + 1]) for name in names)
        if len(counts) <= _MOST_LISTED:
            break
    lines = (name if count == 1 else f"{name}/ ({count} files)" for name, count in sorted(counts.items()))
    return some_of(lines, _MOST_LISTED) or "no files"
