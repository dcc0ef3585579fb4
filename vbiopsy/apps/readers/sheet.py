"""`vbiopsy explain reader-sheet`: a blinded, shuffled sheet for readers, and its key."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.readers.blinding import common_size, comparing_key, made_alike, rating_key, secret_rng
from vbiopsy.apps.readers.key import KEY_FOLDER, key_folder, load_key, save_key
from vbiopsy.apps.readers.options import ReaderSheetOptions
from vbiopsy.apps.readers.report.sheet import (
    SheetItem,
    blind_picture,
    render_organizers_page,
    render_sheet,
    write_workbook,
)
from vbiopsy.apps.readers.study import ITEM, Key, comparing_study, rating_study
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import atomic_folder, file_digest
from vbiopsy.core.progress import track
from vbiopsy.core.tables import find_column
from vbiopsy.histology.inputs import HistologyFiles
from vbiopsy.histology.tiles import read_tile
from vbiopsy.inputs.file_table import USUAL_TARGET, describe_files
from vbiopsy.inputs.names import position_of
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.runs.command import command
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.results import Result, Results
from vbiopsy.stats.outcomes.coding import read_categories

READERS_FOLDER = "for-readers"
MAX_SHEET_PIXELS = 100_000_000
_FILES_IN_SECRET = 32


@dataclass(frozen=True, eq=False)
class ReaderSheetResult(Result):
    sheet: Path
    """The page for readers. Send its folder, and nothing else."""
    key: pd.DataFrame
    """`item, panel, label, group, file`"""


@command
def explain_reader_sheet(options: ReaderSheetOptions) -> ReaderSheetResult:
    found = find_images(options.images, options.out)
    if found.kind == "slide":
        raise InputError(
            f"{options.images} holds slides, which no page can show; export a field of each, or have them read in a "
            "slide viewer and give reader-results your own table as --key"
        )
    notes, failures = list[str](), list[str]()
    listed = _by_source(found) if options.compare else _by_class(found, options, notes)
    key, sizes = _readable_key(found, listed, options, failures, notes)
    size = common_size(sizes, options.px)
    if len(sizes) * size[0] * size[1] > MAX_SHEET_PIXELS:
        raise InputError(
            f"{len(sizes)} images of {size[0]}×{size[1]} px are over {MAX_SHEET_PIXELS:,} pixels, the limit for one "
            "page; lower --items or --px"
        )
    notes += _remarks(key, listed, sizes, size, options)
    with Results(options, KEY_FOLDER, READERS_FOLDER, has_statuses=False) as folder:
        _write(folder, key, found.root, size)
        folder.write_config()
        folder.write_text("report.html", render_organizers_page(key, READERS_FOLDER, notes, failures))
    headline = (
        f"Made a blinded sheet of {len(key.items)} items. Send readers only {folder.path / READERS_FOLDER}, and keep "
        f"{folder.path / KEY_FOLDER}. {' '.join(notes)}"
    )
    page = folder.path / READERS_FOLDER / "sheet.html"
    return ReaderSheetResult(folder.path, headline.strip(), tuple(failures), page, key.table)


def _by_class(found: HistologyFiles, options: ReaderSheetOptions, notes: list[str]) -> pd.DataFrame:
    target = options.target or USUAL_TARGET
    described = describe_files(found, options.labels, options.group, [target])
    classes = read_categories(described.rows[find_column(described.rows, target)])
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
    paths = [file.relative_to(found.root) for file in found.files if file.parent != found.root]
    rows = [(path.parts[0], Path(*path.parts[1:]).with_suffix("").as_posix(), path.as_posix()) for path in paths]
    listed = pd.DataFrame(rows, columns=["label", "group", "file"])
    twice = listed.loc[listed.duplicated(["label", "group"], keep=False), "file"]
    if len(twice):
        raise InputError(f"{some_of(twice, 2)} differ only in their ending; keep one image of each name in a subfolder")
    return listed


def _readable_key(
    found: HistologyFiles, listed: pd.DataFrame, options: ReaderSheetOptions, failures: list[str], notes: list[str]
) -> tuple[Key, list[tuple[int, int]]]:
    """Only the chosen images are read. If one is damaged or a copy, the choice is made again without it."""
    secret = [file_digest(file) for file in found.files[:: len(found.files) // _FILES_IN_SECRET + 1]]
    sizes: dict[str, tuple[int, int]] = {}
    originals: dict[bytes, str] = {}
    copies = []
    usable = listed
    while True:
        key = _key(usable, sorted(listed["label"].unique()), options, secret_rng(options.seed, secret))
        for file in track([file for file in key.table["file"] if file not in sizes], "Checking the images"):
            try:
                pixels = read_tile(found.root / file)
            except InputError as error:
                failures.append(str(error))
                usable = usable[usable["file"] != file]
                continue
            original = originals.setdefault(hashlib.sha256(pixels.tobytes()).digest(), file)
            if original != file and not options.compare:  # the sources of a comparison may agree
                copies.append(f"{file} = {original}")
                usable = usable[usable["file"] != file]
            else:
                sizes[file] = pixels.shape[1], pixels.shape[0]
        if key.table["file"].isin(sizes).all():
            if copies:
                notes.append(f"{len(copies)} images are copies of others, and are left out: {some_of(copies, 3)}.")
            return key, [sizes[file] for file in key.table["file"]]


def _key(images: pd.DataFrame, labels: list[str], options: ReaderSheetOptions, rng: np.random.Generator) -> Key:
    gone = set(labels) - set(images["label"])
    if gone:
        raise InputError(f"no image of {some_of(sorted(gone))} can be read; copy or export them again")
    if not options.compare:
        study = rating_study(labels, options.question, options.features)
        return rating_key(study, images, options.items, options.per_group, rng)
    reference = labels[position_of(options.reference, labels, "subfolders")] if options.reference else ""
    sources = len(labels) - bool(reference)
    study = comparing_study(sources, options.question, options.features, reference=bool(reference))
    whole = images[images.groupby("group")["label"].transform("size") == len(labels)]
    if whole.empty:
        raise InputError(f"no image's name occurs in all of {some_of(labels)}; name the versions of one tile alike")
    return comparing_key(study, whole, options.items, reference, rng)


def _remarks(
    key: Key, listed: pd.DataFrame, sizes: list[tuple[int, int]], size: tuple[int, int], options: ReaderSheetOptions
) -> list[str]:
    remarks = []
    if len(key.table) < len(listed):
        rule = f"{options.per_group} of a class from one patient (--per-group)"
        remarks.append(
            f"It shows {len(key.table)} of {len(listed)} images, drawn at random: at most {options.items} items "
            f"(--items), {'each found in every subfolder' if options.compare else rule}."
        )
    if len(set(sizes)) > 1:
        smallest = key.table["file"].iloc[np.min(sizes, axis=1).argmin()]
        remarks.append(
            f"All images are cut and shrunk to {size[0]}×{size[1]} px, since some are as small as {smallest}."
        )
    return remarks


def _write(folder: ResultsFolder, key: Key, root: Path, size: tuple[int, int]) -> None:
    earlier = key_folder(folder.path)
    if earlier and load_key(earlier).items != key.items:
        raise InputError(
            f"{earlier} is the key of another sheet, whose answers mean nothing without it; choose another --out, "
            "or delete it if that sheet was never sent"
        )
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
