"""`vbiopsy explain reader-sheet`: a blinded, shuffled sheet for readers, and its key."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.readers.blinding import common_size, comparing_key, made_alike, rating_key, secret_rng
from vbiopsy.apps.readers.key import KEY_FOLDER, key_folder, load_key, save_key
from vbiopsy.apps.readers.report.sheet import (
    SheetItem,
    blind_picture,
    render_organizers_page,
    render_sheet,
    write_workbook,
)
from vbiopsy.apps.readers.settings import SheetSettings
from vbiopsy.apps.readers.study import ITEM, Key, comparing_study, rating_study
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import atomic_folder, file_digest
from vbiopsy.core.progress import track
from vbiopsy.core.settings import checked_options
from vbiopsy.core.tables import find_column
from vbiopsy.histology.inputs import HistologyFiles
from vbiopsy.histology.tiles import read_tile
from vbiopsy.inputs.file_table import USUAL_TARGET, describe_files
from vbiopsy.inputs.names import position_of
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.stats.outcomes.coding import read_categories

READERS_FOLDER = "for-readers"
MAX_SHEET_PIXELS = 100_000_000
_FILES_IN_SECRET = 32


@dataclass(frozen=True)
class ReaderSheetResult:
    folder: Path
    sheet: Path
    """The page for readers. Send its folder, and nothing else."""
    key: pd.DataFrame
    """`item, panel, label, group, file`"""
    headline: str
    failures: tuple[str, ...]


@command
def explain_reader_sheet(
    images: Path | str,
    *,
    out: Path | str,
    labels: Path | str | None = None,
    target: str | None = None,
    group: str | None = None,
    compare: bool = False,
    reference: str | None = None,
    question: str | None = None,
    features: Sequence[str] = (),
    items: int | None = None,
    per_group: int | None = None,
    px: int | None = None,
    seed: int | None = None,
) -> ReaderSheetResult:
    """Images of hidden classes to be rated one by one or, with `compare`, of hidden sources to be picked from."""
    asked = {"compare": compare, "reference": reference, "question": question, "features": features}
    settings = checked_options(SheetSettings, "explain reader-sheet", **asked, items=items, per_group=per_group, px=px)
    found = find_images(images, out)
    if found.kind == "slide":
        raise InputError(
            f"{images} holds slides, which no page can show; export a field of each, or have them read in a slide "
            "viewer and give reader-results your own table as --key"
        )
    if compare and (labels or target or group):
        raise InputError("a comparison takes its sources from subfolders; leave out --labels, --target and --group")
    notes, failures = list[str](), list[str]()
    listed = _by_source(found) if compare else _by_class(found, labels, target, group, notes)
    key, sizes = _readable_key(found, listed, settings, resolve_config(seed=seed).seed, failures, notes)
    size = common_size(sizes, settings.px)
    if len(sizes) * size[0] * size[1] > MAX_SHEET_PIXELS:
        raise InputError(
            f"{len(sizes)} images of {size[0]}×{size[1]} px are over {MAX_SHEET_PIXELS:,} pixels, the limit for one "
            "page; lower --items or --px"
        )
    notes += _remarks(key, listed, sizes, size, settings)
    with ResultsFolder(out, "explain reader-sheet") as folder:
        _write(folder, key, found.root, size)
        write_config(folder, resolve_config(seed=seed))
        folder.write_text("report.html", render_organizers_page(key, READERS_FOLDER, notes, failures))
    headline = (
        f"Made a blinded sheet of {len(key.items)} items. Send readers only {folder.path / READERS_FOLDER}, and keep "
        f"{folder.path / KEY_FOLDER}. {' '.join(notes)}"
    )
    page = folder.path / READERS_FOLDER / "sheet.html"
    return ReaderSheetResult(folder.path, page, key.table, headline.strip(), tuple(failures))


def _by_class(
    found: HistologyFiles, labels: Path | str | None, target: str | None, group: str | None, notes: list[str]
) -> pd.DataFrame:
    described = describe_files(found, labels, group, [target or USUAL_TARGET])
    classes = read_categories(described.rows[find_column(described.rows, target or USUAL_TARGET)])
    if classes.nunique() < 2:
        raise InputError(
            f"the images in {found.root} have {classes.nunique()} classes; sort them into a folder for each class, "
            "or give a table with --labels and its column with --target"
        )
    notes += described.notes
    if classes.isna().any():
        notes.append(f"{classes.isna().sum()} images have no class, and are left out.")
    if described.group_by is None:
        notes.append("Nothing says which images share a patient (--group), so each is taken to be another's.")
    files = pd.Series([file.relative_to(found.root).as_posix() for file in found.files], found.names)
    return pd.DataFrame({"label": classes, "group": described.groups, "file": files}).dropna().reset_index(drop=True)


def _by_source(found: HistologyFiles) -> pd.DataFrame:
    paths = [path for file in found.files if len((path := file.relative_to(found.root)).parts) > 1]
    rows = [(path.parts[0], Path(*path.parts[1:]).with_suffix("").as_posix(), path.as_posix()) for path in paths]
    listed = pd.DataFrame(rows, columns=["label", "group", "file"])
    if len(twice := listed.loc[listed.duplicated(["label", "group"], keep=False), "file"]):
        raise InputError(f"{some_of(twice, 2)} differ only in their ending; keep one image of each name in a subfolder")
    return listed


def _readable_key(
    found: HistologyFiles,
    listed: pd.DataFrame,
    settings: SheetSettings,
    seed: int,
    failures: list[str],
    notes: list[str],
) -> tuple[Key, list[tuple[int, int]]]:
    """Only the chosen images are read. If one is damaged or a copy, the choice is made again without it."""
    secret = [file_digest(file) for file in found.files[:: len(found.files) // _FILES_IN_SECRET + 1]]
    sizes: dict[str, tuple[int, int]] = {}
    originals: dict[bytes, str] = {}
    copies = []
    usable = listed
    while True:
        key = _key(usable, sorted(listed["label"].unique()), settings, secret_rng(seed, secret))
        for file in track([file for file in key.table["file"] if file not in sizes], "Checking the images"):
            try:
                pixels = read_tile(found.root / file)
            except InputError as error:
                failures.append(str(error))
                usable = usable[usable["file"] != file]
                continue
            original = originals.setdefault(hashlib.sha256(pixels.tobytes()).digest(), file)
            if original != file and not settings.compare:  # the sources of a comparison may agree
                copies.append(f"{file} = {original}")
                usable = usable[usable["file"] != file]
            else:
                sizes[file] = pixels.shape[1], pixels.shape[0]
        if key.table["file"].isin(sizes).all():
            if copies:
                notes.append(f"{len(copies)} images are copies of others, and are left out: {some_of(copies, 3)}.")
            return key, [sizes[file] for file in key.table["file"]]


def _key(images: pd.DataFrame, labels: list[str], settings: SheetSettings, rng: np.random.Generator) -> Key:
    if gone := set(labels) - set(images["label"]):
        raise InputError(f"no image of {some_of(sorted(gone))} can be read; copy or export them again")
    if not settings.compare:
        study = rating_study(labels, settings.question, settings.features)
        return rating_key(study, images, settings.items, settings.per_group, rng)
    reference = labels[position_of(settings.reference, labels, "subfolders")] if settings.reference else ""
    sources = len(labels) - bool(reference)
    study = comparing_study(sources, settings.question, settings.features, reference=bool(reference))
    whole = images[images.groupby("group")["label"].transform("size") == len(labels)]
    if whole.empty:
        raise InputError(f"no image's name occurs in all of {some_of(labels)}; name the versions of one tile alike")
    return comparing_key(study, whole, settings.items, reference, rng)


def _remarks(
    key: Key, listed: pd.DataFrame, sizes: list[tuple[int, int]], size: tuple[int, int], settings: SheetSettings
) -> list[str]:
    remarks = []
    if len(key.table) < len(listed):
        rule = f"{settings.per_group} of a class from one patient (--per-group)"
        remarks.append(
            f"It shows {len(key.table)} of {len(listed)} images, drawn at random: at most {settings.items} items "
            f"(--items), {'each found in every subfolder' if settings.compare else rule}."
        )
    if len(set(sizes)) > 1:
        smallest = key.table["file"].iloc[np.min(sizes, axis=1).argmin()]
        remarks.append(
            f"All images are cut and shrunk to {size[0]}×{size[1]} px, since some are as small as {smallest}."
        )
    return remarks


def _write(folder: ResultsFolder, key: Key, root: Path, size: tuple[int, int]) -> None:
    if (earlier := key_folder(folder.path)) and load_key(earlier).items != key.items:
        raise InputError(
            f"{earlier} is the key of another sheet, whose answers mean nothing without it; choose another --out, "
            "or delete it if that sheet was never sent"
        )
    for name in (KEY_FOLDER, READERS_FOLDER):
        folder.check(name)
    items = [
        SheetItem(
            str(name),
            [blind_picture(made_alike(read_tile(root / row.file), size), row.panel) for row in rows.itertuples()],
        )
        for name, rows in key.table.groupby(ITEM)
    ]
    with atomic_folder(folder.claim(KEY_FOLDER)) as temporary:
        save_key(key, temporary)
    with atomic_folder(folder.claim(READERS_FOLDER)) as temporary:
        (temporary / "sheet.html").write_text(render_sheet(key.study, items), encoding="utf-8")
        write_workbook(temporary / "answers.xlsx", key.study, key.items)
