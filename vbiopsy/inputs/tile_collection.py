"""Images and slides as one set of tiles. Each tile is checked once, and read again when it is needed."""

import hashlib
from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from openslide import OpenSlideError

from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.histology.extractors.catalog import PUBLISHED_TILE_UM
from vbiopsy.histology.grid import TileSize, plan_grid
from vbiopsy.histology.inputs import HistologyFiles, find_histology
from vbiopsy.histology.plan import plan_files, require_annotated, require_one_annotation_each
from vbiopsy.histology.rejection import INK, NO_TILES_REMEDY, is_blurred, why_no_tissue
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.tiles import Pixels, is_synthetic, open_image, read_tile
from vbiopsy.inputs.auto_roi import tumor_region
from vbiopsy.learn.tile_sets import TileSet, row_positions
from vbiopsy.runs.status import Status, failures_among

USUAL_TILE_PX = 224
IMAGES_SAMPLED_FOR_SIZE = 200
SLIDES_KEPT_OPEN = 32


class NoTiles(InputError):
    """No file can be used. `statuses` has the reason of each."""

    def __init__(self, message: str, statuses: Sequence[Status] = ()) -> None:
        super().__init__(message)
        self.statuses = list(statuses)


@dataclass(frozen=True)
class Place:
    """Where a tile is."""

    file: Path
    source: str
    """The name of its image or slide."""
    synthetic: bool
    digest: bytes
    """Of its pixels."""
    square: tuple[int, int, int] | None = None
    """Left, top and side in the file's pixels, unless the tile is the whole image."""

    @property
    def name(self) -> str:
        return f"{self.source}_{self.square[0]}_{self.square[1]}" if self.square else self.source


@dataclass(frozen=True)
class TileCollection:
    tiles: TileSet
    places: tuple[Place, ...]
    tile_px: int
    tile_um: float | None
    statuses: tuple[Status, ...]
    """One for each image or slide."""
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.places)

    @property
    def names(self) -> list[str]:
        return [place.name for place in self.places]

    @property
    def locations(self) -> pd.DataFrame:
        """`tile` and, where tiles were cut, their `slide` and their center on it."""
        table = pd.DataFrame({"tile": self.names})
        if squares := [place.square for place in self.places if place.square]:
            left, top, side = np.transpose(squares)
            table = table.assign(slide=[each.source for each in self.places], x_px=left + side / 2, y_px=top + side / 2)
        return table

    @property
    def failures(self) -> tuple[str, ...]:
        return failures_among(self.statuses)

    def rows(self, chosen: ArrayLike) -> Self:
        """The tiles at these positions, or where this mask is true."""
        places = tuple(self.places[row] for row in row_positions(chosen, len(self)))
        return replace(self, tiles=self.tiles.rows(chosen), places=places)


def find_images(path: str | Path, skip: str | Path | None = None) -> HistologyFiles:
    found = find_histology(Path(path), Path(skip) if skip else None)
    if found.kind == "bag":
        raise InputError(f"{path} holds feature bags, which have no pixels; give tiles or slides")
    return found


def read_tiles(
    found: HistologyFiles,
    cutting: Cutting | None = None,
    settings: HistologySettings | None = None,
    seed: int = 0,
    *,
    only: Container[str] | None = None,
    tumor_only: bool = False,
) -> TileCollection:
    """A file that cannot be used is noted in `statuses`.

    `only` holds the names of the files to read, and `tumor_only` refuses slides without an annotation.
    """
    cutting, settings = cutting or Cutting(), settings or HistologySettings()
    cut, sizes = found.kind == "slide" or bool(cutting.mpp), _common_sizes(found)
    tile_px, tile_um = cutting.tile_px or min([USUAL_TILE_PX, *sizes[:1]]), cutting.tile_um
    if cut and not tile_um:
        tile_um = tile_px * cutting.mpp if cutting.mpp and found.kind == "tile" else PUBLISHED_TILE_UM
    if cutting.roi and not cut:
        raise InputError(f"{cutting.roi.name} cannot be applied to tiles; leave out --roi, or give the images' --mpp")
    require_one_annotation_each(found, cutting.roi)

    places, statuses, notes = list[Place](), [], list(found.notes)
    inked = Counter[str]()
    wanted = [(name, file) for name, file in found.by_name.items() if only is None or name in only]
    for name, file in track(wanted, f"Checking the {found.kind}s"):
        try:
            if cut and tile_um:
                one, size = replace(found, files=(file,)), TileSize(tile_um, tile_px)
                cut_places, inked[name] = _cut(name, one, size, cutting, settings, seed, tumor_only)
                places += cut_places
            else:
                digest = _digest(read_tile(file, tile_px).tobytes())
                places.append(Place(file, name, is_synthetic(file), digest))
            statuses.append(Status(name))
        except InputError as error:
            statuses.append(Status(name, "failed", "histology", str(error)))
    if not places:
        reasons = some_of((each.message for each in statuses), 2)
        raise NoTiles(f"nothing in {found.root} can be used: {reasons}", statuses)
    if inked.total():
        notes.append(f"{inked.total():,} tiles under ink were left out, in {some_of(+inked, 3)}.")
    if not cut and (others := sorted(set(sizes) - {tile_px})):
        scale = f" and taken to be {tile_um:g} µm wide (if they are not, give their --mpp)" if tile_um else ""
        notes.append(f"Images of {some_of(others, 3)} px are resized to {tile_px}{scale}.")
    if synthetic := sum(place.synthetic for place in places):
        notes.append(f"{synthetic:,} of the {len(places):,} tiles are marked as drawn by a generator.")
    open_slide = lru_cache(SLIDES_KEPT_OPEN)(partial(Slide, mpp=cutting.mpp))
    tiles = TileSet(lambda row: _read(places[row], tile_px, open_slide), len(places))
    return TileCollection(tiles.cached(), tuple(places), tile_px, tile_um, tuple(statuses), tuple(notes))


def _common_sizes(found: HistologyFiles) -> list[int]:
    """The shorter sides of a sample of the images, the commonest first."""
    sizes = Counter[int]()
    if found.kind == "tile":
        for file in found.files[:: len(found.files) // IMAGES_SAMPLED_FOR_SIZE + 1]:
            with suppress(InputError), open_image(file) as image:
                sizes[min(image.size)] += 1
    return [size for size, _ in sizes.most_common()]


def _cut(
    name: str,
    found: HistologyFiles,
    size: TileSize,
    cutting: Cutting,
    settings: HistologySettings,
    seed: int,
    tumor_only: bool,
) -> tuple[list[Place], int]:
    """The tiles, and how many were passed over as ink.

    The grid is searched in random order until enough tissue is found, so a large slide costs no more.
    """
    plan = plan_files(name, found, cutting.roi, cutting.mpp, settings)
    if tumor_only:
        require_annotated(plan, settings, "with --roi")
    (item,) = plan.items
    kept = []
    n_inked = 0
    with Slide(item.path, cutting.mpp, item.label) as slide:
        region = tumor_region(slide, item, settings)
        grid = plan_grid(slide, size, region)
        random = np.random.default_rng([seed, *name.encode()])
        for left, top in (random.permutation(grid.corners) if cutting.max_tiles else grid.corners).tolist():
            with suppress(OpenSlideError):
                reason = why_no_tissue(slide, left, top, grid.side_px, settings)
                n_inked += reason == INK
                if not reason:
                    image = slide.read(left, top, grid.side_px, grid.side_px, (size.tile_px,) * 2)
                    if not is_blurred(image, settings):
                        kept.append((top, left, _digest(image.tobytes())))
            if len(kept) == cutting.max_tiles:
                break
    if not kept:
        raise InputError(
            f"{item.label} gives no tiles: all {len(grid.corners)} are background, ink, blurred or unreadable; "
            f"{NO_TILES_REMEDY}"
        )
    places = [Place(item.path, name, slide.synthetic, digest, (x, y, grid.side_px)) for y, x, digest in sorted(kept)]
    return places, n_inked


def _digest(pixels: bytes) -> bytes:
    return hashlib.sha256(pixels).digest()[:12]


def _read(place: Place, tile_px: int, open_slide: Callable[[Path], Slide]) -> Pixels:
    if place.square is None:
        return read_tile(place.file, tile_px)
    return open_slide(place.file).read_square(*place.square, tile_px)
