"""What a path holds (slides, bags or tiles), and which annotation file belongs to which."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from openslide import OpenSlide

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.histology.dicom import find_dicom_slides

Kind = Literal["slide", "bag", "tile"]

SLIDE_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi", ".avs")
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8")
UNREAD_SLIDE_SUFFIXES = (".vsi", ".isyntax", ".i2syntax", ".kfb", ".sdpc", ".nd2", ".lif")
TILE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
BAG_SUFFIXES = (".h5", ".hdf5", ".pt")
TFRECORD_SUFFIXES = (".tfrecords", ".tfrecord")
ANNOTATION_SUFFIXES = (".geojson", ".json", ".xml", ".csv", ".ndpa")
CONVERT = "convert it to a pyramidal RGB OME-TIFF, with QuPath or the scanner's own software"


@dataclass(frozen=True)
class HistologyFiles:
    kind: Kind
    root: Path
    files: tuple[Path, ...]
    notes: tuple[str, ...] = ()
    stems: Mapping[Path, str] = field(default_factory=dict)
    """For slides that are not called as their file is: a DICOM slide takes its folder's name."""

    def stem(self, file: Path) -> str:
        return self.stems.get(file, file.stem)

    @property
    def names(self) -> tuple[str, ...]:
        """Each file's stem or, where two would be alike, its whole path below the root."""
        uses = Counter(self.stem(file).casefold() for file in self.files)
        return tuple(
            self.stem(file) if uses[self.stem(file).casefold()] == 1 else file.relative_to(self.root).as_posix()
            for file in self.files
        )

    @property
    def by_name(self) -> dict[str, Path]:
        return dict(zip(self.names, self.files, strict=True))


def find_histology(path: Path, skip: Path | None = None) -> HistologyFiles:
    """A file, or a folder's files at any depth but for those in `skip`: its slides, else its bags, else its tiles."""
    if path.is_file():
        return HistologyFiles(_kind_of_named_file(path), path.parent, (path,))
    if not path.is_dir():
        raise InputError(f"{path} does not exist; check the path")
    visible = _visible_files(path, {skip.resolve()} if skip else set())
    dicom = find_dicom_slides(visible)
    kinds = {file: kind for file in visible if (kind := "slide" if file in dicom.stems else _kind(file))}
    if "slide" in kinds.values():  # A TIFF that OpenSlide does not know is then a damaged slide, to be reported.
        kinds |= {file: "slide" for file in kinds if file.suffix.lower() in TIFF_SUFFIXES}
    notes = _unread_notes(path, visible, dicom.unreadable)
    for kind in "slide", "bag", "tile":
        if files := tuple(file for file in kinds if kinds[file] == kind):
            if others := [file.name for file in kinds if kinds[file] != kind]:
                notes.append(f"not used, since the folder holds {kind}s: {some_of(others, 3)}")
            return HistologyFiles(kinds[files[0]], path, files, tuple(notes), dicom.stems)
    remedy = "; ".join(notes) or "check the path"
    raise InputError(f"{path} holds no slides (such as .svs), tiles (such as .png) or bags (.h5, .pt); {remedy}")


def _unread_notes(root: Path, files: list[Path], damaged: list[Path]) -> list[str]:
    """On files that may be slides, but cannot be read."""
    foreign = [file for file in files if file.suffix.lower() in UNREAD_SLIDE_SUFFIXES]
    kinds = (foreign, f"its format cannot be read ({CONVERT})"), (damaged, "it is damaged DICOM (copy it again)")
    return [
        f"not used, since {why}: {some_of((file.relative_to(root).as_posix() for file in unread), 3)}"
        for unread, why in kinds
        if unread
    ]


def find_tfrecords(path: Path, skip: Path | None = None) -> tuple[Path, ...]:
    """Slideflow's TFRecords: the file itself, or a folder's at any depth. There may be none."""
    files = _visible_files(path, {skip.resolve()} if skip else set()) if path.is_dir() else [path]
    return tuple(file for file in files if file.suffix.lower() in TFRECORD_SUFFIXES)


def find_annotation(roi: Path, slide: Path, stem: str) -> Path | None:
    """`roi` itself, or the file in that folder that is named as the slide or its `stem` is. There may be none."""
    if roi.is_file():
        return roi
    if not roi.is_dir():
        raise InputError(f"the annotation {roi} does not exist; check the path")
    names = [name.casefold() for name in (stem, slide.stem, slide.name)]
    names.append(slide.stem.casefold().removesuffix(".ome"))
    namesakes = [file for file in _visible_files(roi, set()) if file.stem.casefold() in names]
    # Slides are often named alike in every patient's folder, and an annotation beside one belongs to that one.
    taken = {file.parent for file in namesakes if file.suffix == slide.suffix and file.resolve() != slide.resolve()}
    found = [file for file in namesakes if file.suffix.lower() in ANNOTATION_SUFFIXES and file.parent not in taken]
    found = [file for file in found if file.parent.name == slide.parent.name] or found
    # NDP.view saves an NDPA for any pin or ruler, so a file that was exported on purpose comes first.
    found = [file for file in found if file.suffix.lower() != ".ndpa"] or found
    if len(found) > 1:
        raise InputError(f"{slide.name} has several annotation files ({some_of(found)}); keep one")
    return found[0] if found else None


def _visible_files(folder: Path, passed: set[Path]) -> list[Path]:
    """In order of name. Links are followed, but to no folder twice."""
    passed.add(folder.resolve())
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder} cannot be listed ({error.strerror}); check its permissions") from error
    files = []
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if not entry.is_dir():
            files.append(folder / entry.name)
        elif Path(entry).resolve() not in passed:
            files += _visible_files(folder / entry.name, passed)
    return files


def _kind(file: Path) -> Kind | None:
    suffix = file.suffix.lower()
    if suffix in SLIDE_SUFFIXES or (suffix in TIFF_SUFFIXES and OpenSlide.detect_format(file)):
        return "slide"
    if suffix in TILE_SUFFIXES + TIFF_SUFFIXES:
        return "tile"
    return "bag" if suffix in BAG_SUFFIXES else None


def _kind_of_named_file(file: Path) -> Kind:
    if file.name.lower().endswith((".csv", ".csv.gz")):
        return "bag"
    if kind := _kind(file):
        return kind
    if OpenSlide.detect_format(file):
        return "slide"
    if file.suffix.lower() in UNREAD_SLIDE_SUFFIXES:
        raise InputError(f"{file} is a slide in a format that cannot be read; {CONVERT}")
    raise InputError(f"{file} is no slide (such as .svs), tile (such as .png) or bag (.h5, .pt, .csv); check the path")
