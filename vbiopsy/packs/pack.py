"""A feature space with its generator and scorers."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from vbiopsy.core.device import (
    full_precision,
    mixed_precision,
    pick_device,
    training_precision,
)
from vbiopsy.core.display import COLUMNS_SHOWN, Description
from vbiopsy.core.errors import InputError, as_path, some_of
from vbiopsy.gan.generator import faster_singly
from vbiopsy.gan.sketching.blocks import steady_weights
from vbiopsy.gan.stored import load_generator
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.histology.extractors import Extractor, load_extractor
from vbiopsy.learn.pixels import to_uint8
from vbiopsy.packs.digest import pack_digest
from vbiopsy.packs.manifest import GENERATOR_FOLDER, SCORERS_FOLDER, find_pack, read_manifest, read_scores
from vbiopsy.packs.scores import score_table
from vbiopsy.scoring.scorers import Scorers, load_scorers

_BATCH = 16


class Pack:
    """Each network loads when it is first used. Everything but `round_trip` computes in float32."""

    def __init__(self, folder: Path, device: torch.device, extractor_weights: Path | None = None) -> None:
        self.folder, self.device = folder, device
        self.manifest = read_manifest(folder)
        self.name, self.space = self.manifest.name, self.manifest.space
        self.demonstration = self.manifest.demonstration
        self.scores, self._as_stored = read_scores(folder), False
        self.extractor_weights = extractor_weights or self.manifest.local_weights(folder)

    def __repr__(self) -> str:
        return f"Pack({self.name!r}, {self.space.extractor}, {self.space.tile_px} px, {len(self.score_names)} scores)"

    def _repr_html_(self) -> str:
        space = self.space
        facts = {
            "Features": f"{space.feature_dim} from {space.extractor}",
            "Tiles": f"{space.tile_um:g} µm and {space.tile_px} px",
            "Digest": self.digest[:12],
        }
        warnings = (
            ["A demonstration pack: its tiles and scores are not results to publish."] if self.demonstration else []
        )
        tables = {"Scores": self.score_table.iloc[:, :COLUMNS_SHOWN]} if self.scores else {}
        return Description(f"Pack {self.name}", warnings, facts, tables)._repr_html_()

    def with_scores(self, names: Sequence[str], *, as_stored: bool = False) -> "Pack":
        """The same pack, giving only these scores. `as_stored` leaves those that read backwards so."""
        known, chosen = read_scores(self.folder, as_stored=as_stored), copy.copy(self)
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"the pack {self.name} has no score {some_of(unknown)}; see its `score_names`")
        chosen.scores, chosen._as_stored = {name: known[name] for name in names}, as_stored
        vars(chosen).pop("scorers", None)
        return chosen

    @property
    def score_names(self) -> tuple[str, ...]:
        return tuple(self.scores)

    @property
    def score_meanings(self) -> dict[str, str]:
        return {name: score.meaning for name, score in self.scores.items()}

    @property
    def score_table(self) -> pd.DataFrame:
        """A row a score: its meaning and direction and, where known, its tissue and its held-out r."""
        return score_table(self.scores.values())

    @property
    def digest(self) -> str:
        return pack_digest(self.folder)

    @cached_property
    def generator(self) -> TileGenerator:
        return load_generator(self.folder / GENERATOR_FOLDER).to(self.device)

    @cached_property
    def extractor(self) -> Extractor:
        return load_extractor(self.space, self.extractor_weights).to(self.device)

    @cached_property
    def scorers(self) -> Scorers:
        stored = load_scorers(self.folder / SCORERS_FOLDER)
        return (stored if self._as_stored else stored.read_forwards()).to(self.device).only(self.score_names)

    def embed(self, tiles: ArrayLike, *, normalize: bool = True) -> np.ndarray:
        """uint8 [n, h, w, 3] -> float32 [n, d]. Drawn tiles need no stain normalization."""
        with full_precision():
            return self.extractor.embed(np.asarray(tiles), normalize=normalize)

    def reconstruct(self, features: ArrayLike, *, together: bool = False) -> np.ndarray:
        """[n, d] -> uint8 [n, h, w, 3]. `together` is faster, but a pixel's rounding then depends on the other rows."""
        vectors = self._vectors(features)
        return self.draw(vectors, vectors if together else None, self.space.tile_px)

    def draw(self, features: ArrayLike, layouts: np.ndarray | None, side_px: int) -> np.ndarray:
        """The central `side_px` of each tile, in the layout of a row of `layouts`, or else in its own."""
        vectors = self._vectors(features)
        tiles = np.empty((len(vectors), side_px, side_px, 3), np.uint8)
        for rows, drawn in self._draw(vectors, side_px, layouts):
            tiles[rows] = drawn
        return tiles

    def score(self, features: ArrayLike) -> pd.DataFrame:
        """One row for each vector, as a bag of one tile. A DataFrame's index is kept."""
        index = features.index if isinstance(features, pd.DataFrame) else None
        return pd.DataFrame(self.scorers.score(self._vectors(features)), index, list(self.score_names))

    def redraw(self, features: ArrayLike) -> np.ndarray:
        """The features of the uint8 tiles drawn from `features`. Only the part that the extractor sees is drawn."""
        vectors = self._vectors(features)
        redrawn = np.empty_like(vectors)
        for rows, drawn in self._draw(vectors, self.space.window_px):
            redrawn[rows] = self.embed(drawn, normalize=False)
        return redrawn

    def round_trip(self, features: Tensor, layouts: Tensor | None = None, *, half: bool = True) -> Tensor:
        """E(G(z)) for training: differentiable, unclamped, and in 16 bits where the device is faster for it.

        Each tile has the layout of a row of `layouts`, or else its own.
        """
        generator = copy.copy(self.generator)  # shares the weights, and leaves others' precision alone
        generator.precision = training_precision(self.device, half)
        images = generator(features.to(self.device), self.space.window_px, layouts)
        extractor = self.extractor
        with mixed_precision(self.device, half):
            redrawn = extractor(images)
        return redrawn.float().to(features.device)

    def _draw(
        self, vectors: np.ndarray, side_px: int, layouts: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        # Drawn singly, no pixel can round differently because of its neighbors. A mosaic's neighbors never change.
        singly = layouts is None or faster_singly(self.device, self.space.tile_px)
        step = 1 if singly else _BATCH
        for start in range(0, len(vectors), step):
            rows = slice(start, start + step)
            features = torch.tensor(vectors[rows], device=self.device)
            layout = features if layouts is None else torch.tensor(layouts[rows], device=self.device)
            in_float32 = torch.autocast(self.device.type, enabled=False)
            with torch.no_grad(), full_precision(), in_float32, steady_weights():
                images = self.generator.synthesize(layout, self.generator.styles(features), side_px)
            yield rows, to_uint8(images)

    def _vectors(self, features: ArrayLike) -> np.ndarray:
        try:
            vectors = np.asarray(features.detach().cpu() if isinstance(features, Tensor) else features, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"features must be numbers ({error}); put identifiers in the index") from error
        width = self.space.feature_dim
        if vectors.ndim != 2 or vectors.shape[1] != width:
            raise InputError(
                f"the pack {self.name} takes features of shape [n, {width}] from {self.space.extractor}, "
                f"got {list(vectors.shape)}; embed the tiles with this pack, or choose the pack that matches"
            )
        if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
            raise InputError(f"features hold missing or infinite values in rows {some_of(bad)}; leave those rows out")
        return np.ascontiguousarray(vectors)


def load_pack(
    pack: str | Path | None = None, device: str | torch.device = "auto", extractor_weights: str | Path | None = None
) -> Pack:
    """Open a pack by name or folder. `extractor_weights` replaces the download.

    The default is histoxgan-ctranspath where that is installed, and else pancancer.
    """
    if pack is not None:
        as_path("pack", pack, "a pack's name or folder")
    weights = (
        None if extractor_weights is None else as_path("extractor_weights", extractor_weights, "a path").expanduser()
    )
    return Pack(find_pack(pack), pick_device(str(device)), weights)
