"""The files of a histology source, each with its annotation, and the rule for what may serve as a training target."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vbiopsy.core.barcodes import is_normal_sample
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Origin
from vbiopsy.histology.inputs import HistologyFiles, Kind, find_annotation, find_histology
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.source import AUTO, HistologySource, is_auto, require_tumor_sample, with_companions

_OR_WHOLE = "or set histology.whole_slides to count all tissue as tumor"


@dataclass(frozen=True)
class Item:
    name: str
    path: Path
    annotation: Path | None = None

    @property
    def label(self) -> str:
        """For messages: its file's name, unless that would not tell it, as a DICOM slide's does not."""
        return self.path.name if self.name == self.path.stem else self.name

    @property
    def is_auto(self) -> bool:
        return is_auto(self.annotation)


@dataclass(frozen=True)
class Plan:
    """What goes into one bag."""

    name: str
    kind: Kind
    items: tuple[Item, ...]
    mpp: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file or folder that the bag depends on."""
        slides = (path for item in self.items for path in with_companions(item.path))
        return *slides, *(item.annotation for item in self.items if item.annotation and not item.is_auto)

    @property
    def is_auto(self) -> bool:
        return any(item.is_auto for item in self.items)


def plan_source(source: HistologySource, settings: HistologySettings) -> Plan:
    name = source.path.stem if source.path.is_file() else source.path.resolve().name
    return plan_files(name, without_normal_tissue(find_histology(source.path)), source.roi, source.mpp, settings)


def plan_tumor(source: HistologySource, settings: HistologySettings) -> Plan:
    """For a training target, which must be of the tumor alone."""
    plan = plan_source(source, settings)
    require_tumor_sample(item.path.relative_to(source.path.parent).as_posix() for item in plan.items)
    require_annotated(plan, settings, "in the `roi` column")
    return plan


def without_normal_tissue(found: HistologyFiles) -> HistologyFiles:
    """For files that are pooled. Where all are of normal tissue, they stay."""
    below = {file: file.relative_to(found.root).as_posix() for file in found.files}
    others = tuple(file for file in found.files if not is_normal_sample(below[file]))
    normal = [name for name in below.values() if is_normal_sample(name)]
    if not normal or not others:
        return found
    note = f"not used, since their barcodes mark normal tissue: {some_of(normal, 3)}"
    return replace(found, files=others, notes=(*found.notes, note))


def plan_files(
    name: str, found: HistologyFiles, roi: Path | None, mpp: float | None, settings: HistologySettings
) -> Plan:
    require_positive_mpp(mpp)
    kind = "slide" if found.kind == "tile" and roi and mpp else found.kind
    if is_auto(roi):
        return Plan(name, kind, tuple(Item(*named, AUTO) for named in found.by_name.items()), mpp, found.notes)
    if roi and kind == "tile":
        raise InputError(f"{roi.name} cannot be applied to tiles; leave roi empty, or give the images' mpp")
    require_one_annotation_each(found, roi)
    items = []
    for file_name, file in found.by_name.items():
        annotation = find_annotation(roi, file, found.stem(file)) if roi else None
        if roi and not annotation and not settings.whole_slides:
            raise InputError(
                f"{roi} has no annotation named {found.stem(file)} (.geojson, .xml, .ndpa or .csv); add it, {_OR_WHOLE}"
            )
        items.append(Item(file_name, file, annotation))
    return Plan(name, kind, tuple(items), mpp, found.notes)


def require_positive_mpp(mpp: float | None) -> None:
    if mpp is not None and not mpp > 0:
        raise InputError(f"mpp is {mpp:g}; give the µm per pixel, such as 0.25 or 0.5")


def require_one_annotation_each(found: HistologyFiles, roi: Path | None) -> None:
    if is_auto(roi):
        return
    if roi and roi.is_file() and len(found.files) > 1:
        raise InputError(
            f"{roi.name} is one annotation file for {len(found.files)} {found.kind}s; "
            "give as roi a folder of annotation files that are named as they are"
        )
    alike = [file for name, file in found.by_name.items() if name != file.stem]
    annotations = Counter(find_annotation(roi, file, found.stem(file)) for file in alike) if roi else {}
    if shared := [annotation for annotation, uses in annotations.items() if annotation and uses > 1]:
        raise InputError(f"{shared[0]} could belong to several {found.kind}s of that name; put each beside its own")


def require_annotated(plan: Plan, settings: HistologySettings, how: str) -> None:
    """`how` says where this command takes an annotation."""
    bare = [item.label for item in plan.items if not item.annotation]
    if plan.kind == "slide" and bare and not settings.whole_slides:
        raise InputError(
            f"there is no tumor annotation for {some_of(bare)}; "
            f"give the file (for several slides, their folder) {how}, or `auto` to let the pack choose, "
            f"{_OR_WHOLE}"
        )


def require_tumor_bag(item: Item, origins: tuple[Origin, ...], settings: HistologySettings) -> None:
    """A bag is held to the same rule as the slide that it came from, as far as it tells."""
    if item.annotation is None and any(each.region == "whole slide" for each in origins) and not settings.whole_slides:
        raise InputError(
            f"{item.path.name} was made from a whole slide; give the tumor's annotation in `roi`, or `auto`, "
            f"{_OR_WHOLE}"
        )
    if normal := [origin.name for origin in origins if is_normal_sample(origin.name)]:
        raise InputError(
            f"{item.path.name} holds normal tissue ({some_of(normal, 2)}); embed the tumor's slides without it"
        )
    slides = {origin.name: None for origin in origins if origin.region == "unknown"}
    if len(slides) > 1 and item.path.suffix.lower() not in (".h5", ".hdf5"):
        raise InputError(
            f"{item.path.name} holds {len(slides)} slides ({some_of(slides, 2)}), which may not all be this patient's; "
            "give a file with one slide, or use the table with `vbiopsy crossval`"
        )


def require_positions(item: Item, origins: tuple[Origin, ...], has_centers: bool) -> None:
    if item.annotation and not item.is_auto and (not has_centers or len(origins) > 1):
        raise InputError(
            f"{item.annotation.name} cannot be applied to {item.path.name}, which has no positions on one slide; "
            "leave roi empty, give the slide itself, or for STAMP's bags give the slide's mpp"
        )


def describe_skipped(problems: Sequence[str | InputError], n_used: int) -> str:
    """A few bad images are counted and passed over; when they are the majority, the rest stand for too little."""
    if len(problems) > n_used:
        total = len(problems) + n_used
        raise InputError(
            f"{len(problems)} of {total} images cannot be used: {problems[0]}" if total > 1 else str(problems[0])
        )
    return f", {len(problems)} skipped ({problems[0]})" if problems else ""


def describe_resizing(sizes: set[int], space: FeatureSpace) -> str:
    if not (others := sorted(sizes - {space.tile_px})):
        return ""
    return (
        f"; those of {some_of(others, 3)} px are resized to {space.tile_px} and taken to be "
        f"{space.tile_um:g} µm wide (if they are not, give their mpp)"
    )
