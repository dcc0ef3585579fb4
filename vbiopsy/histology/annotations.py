"""Outlines from the files of QuPath, Aperio, ASAP, Hamamatsu and Slideflow, in pixels of the slide's level 0."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import affinity
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from vbiopsy.core.errors import InputError, naming
from vbiopsy.core.tables import column_key, find_column, numbers, read_table
from vbiopsy.histology.ndpa import Glass, read_ndpa

MAX_ANNOTATION_BYTES = 2**30
UNLABELLED = "unlabelled"
_APERIO_ELLIPSE = "2"
_APERIO_MARKS = ("3", "4", "5")  # Arrows, rulers and counters.
_ASAP_AREAS = ("polygon", "spline", "rectangle")
_QUPATH_DETECTIONS = re.compile("detection|cell|tile|tma", re.IGNORECASE)


@dataclass(frozen=True)
class Outline:
    label: str
    area: BaseGeometry


def read_outlines(path: Path, bounds_corner: tuple[int, int] = (0, 0), glass: Glass | None = None) -> list[Outline]:
    """Every outline that has an area, repaired and with its holes cut out. QuPath measures from `bounds_corner`."""
    if path.stat().st_size > MAX_ANNOTATION_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_ANNOTATION_BYTES:,} bytes; export it without detections")
    try:
        match path.suffix.lower():
            case ".geojson" | ".json":
                outlines = list(_qupath(json.loads(path.read_bytes()), bounds_corner))
            case ".xml":
                outlines = list(_xml(path))
            case ".csv":
                outlines = list(_slideflow(path))
            case ".ndpa":
                shapes = read_ndpa(path, glass)
                outlines = [Outline(_unnumbered(title) or UNLABELLED, _polygon(corners)) for title, corners in shapes]
            case _:
                raise InputError(
                    f"{path} is no annotation file; export GeoJSON (QuPath), XML (Aperio, ASAP), NDPA or CSV"
                )
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, ShapelyError, ElementTree.ParseError) as error:
        raise InputError(f"{path} cannot be read as annotations ({error!r}); export it again") from error
    if not (outlines := [outline for outline in outlines if outline.area.area > 0]):
        raise InputError(f"{path} outlines no area (points, lines and detections do not count); outline the tumor")
    return outlines


def _repaired(area: BaseGeometry) -> BaseGeometry:
    if not np.isfinite(shapely.get_coordinates(area)).all():
        raise ValueError("a coordinate is missing")
    # By structure, a freehand outline that laps itself stays filled; the default method would leave a hole.
    return shapely.make_valid(area, method="structure", keep_collapsed=False)


def _polygon(points: ArrayLike) -> BaseGeometry:
    corners = np.asarray(points, float)
    return _repaired(shapely.Polygon(corners)) if len(corners) >= 3 else shapely.Polygon()


def _unnumbered(name: str | None) -> str:
    """`Tumor 2` is one outline's own name; its class is `Tumor`."""
    return re.sub(r"[\s\d_#-]+$", "", name or "")


def _qupath(item: Any, corner: tuple[int, int], label: str = UNLABELLED) -> Iterator[Outline]:
    if isinstance(item, list):
        for member in item:
            yield from _qupath(member, corner, label)
    elif "root" in item:  # A whole hierarchy.
        yield from _qupath(item["root"], corner)
    elif item["type"] in ("FeatureCollection", "GeometryCollection"):
        yield from _qupath(item.get("features") or item.get("geometries") or [], corner, label)
    elif item["type"] == "Feature":
        about = item.get("properties") or {}
        old_kind = str(item.get("id")) if str(item.get("id")).startswith("Path") else ""
        if not _QUPATH_DETECTIONS.search(about.get("objectType") or about.get("object_type") or old_kind):
            yield from _qupath(item.get("geometry") or [], corner, _qupath_class(about) or UNLABELLED)
        yield from _qupath(about.get("childObjects") or about.get("children") or [], corner)
    elif item["type"] in ("Polygon", "MultiPolygon"):
        yield Outline(label, affinity.translate(_repaired(shape(item)), *corner))


def _qupath_class(about: dict[str, Any]) -> str:
    given = about.get("classification")
    if isinstance(given, dict):
        given = given.get("name") or ": ".join(given.get("names", ()))
    return str(given) if given else _unnumbered(about.get("name"))


def _xml(path: Path) -> Iterator[Outline]:
    root = ElementTree.parse(path).getroot()
    if root.tag == "ASAP_Annotations":
        return _asap(root)
    if root.tag == "Annotations":
        return _aperio(root)
    raise InputError(f"{path} is neither Aperio's nor ASAP's XML (it begins with <{root.tag}>); export GeoJSON")


def _points(vertices: list[ElementTree.Element]) -> list[list[float]]:
    # ASAP writes decimal commas under some locales.
    return [[float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"] for vertex in vertices]


def _asap(root: ElementTree.Element) -> Iterator[Outline]:
    for annotation in root.iter("Annotation"):
        if annotation.get("Type", "").lower() in _ASAP_AREAS:
            group = annotation.get("PartOfGroup") or "None"
            vertices = sorted(annotation.iter("Coordinate"), key=lambda vertex: int(vertex.get("Order", 0)))
            yield Outline(UNLABELLED if group == "None" else group, _polygon(_points(vertices)))


def _aperio(root: ElementTree.Element) -> Iterator[Outline]:
    for layer in root.iter("Annotation"):
        attributes = [each.get("Value") or each.get("Name") for each in layer.findall("Attributes/Attribute")]
        name = next((text for text in (layer.get("Name"), *attributes) if text and text != "Description"), None)
        regions = [region for region in layer.iter("Region") if region.get("Type") not in _APERIO_MARKS]
        holes = shapely.union_all([_aperio_area(region) for region in regions if region.get("NegativeROA") == "1"])
        for region in regions:
            if region.get("NegativeROA") != "1":
                label = ": ".join(filter(None, (name, _unnumbered(region.get("Text"))))) or f"layer {layer.get('Id')}"
                yield Outline(label, _aperio_area(region).difference(holes))


def _aperio_area(region: ElementTree.Element) -> BaseGeometry:
    points = _points(list(region.iter("Vertex")))
    if region.get("Type") != _APERIO_ELLIPSE or len(points) != 2:
        return _polygon(points)
    first, second = np.array(points)  # Opposite corners of the box around it.
    turn = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    return _polygon((first + second) / 2 + (second - first) / 2 * np.column_stack([np.cos(turn), np.sin(turn)]))


def _slideflow(path: Path) -> Iterator[Outline]:
    table = read_table(path, expect=("X_base", "Y_base"))
    with naming(path):
        corners = np.trunc(np.column_stack([numbers(table[find_column(table, f"{axis}_base")]) for axis in "XY"]))
        names = table[find_column(table, "ROI_name")].fillna("")
    label_column = next((column for column in table if column_key(column) == "label"), None)
    labels = table[label_column].fillna(UNLABELLED) if label_column else names.map(lambda _: UNLABELLED)
    outlines = [Outline(labels[names == name].iloc[0], _polygon(corners[names == name])) for name in names.unique()]
    areas = [outline.area for outline in outlines]
    inside = np.array([[outer.contains(inner) and not outer.equals(inner) for inner in areas] for outer in areas])
    for index, outline in enumerate(outlines):
        # The format has no rings: a polygon within another of its class is a hole, and one within a hole an island.
        same_class = np.array([other.label in (outline.label, UNLABELLED) for other in outlines])
        enclosing = [outline.label in (other.label, UNLABELLED) for other in outlines] & inside[:, index]
        if enclosing.sum() % 2 == 0:
            holes = [areas[hole] for hole in np.flatnonzero(inside[index] & same_class)]
            yield Outline(outline.label, outline.area.difference(shapely.union_all(holes)))
