"""Generated patches for one classifier, made from its own training tiles and no others."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vbiopsy.apps.classifiers.augmentation import Chosen, choose_patches, pick_examples
from vbiopsy.apps.classifiers.ensemble.settings import MAX_PATCHES, AugmentationSettings
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.progress import track
from vbiopsy.histology.tiles import read_tile, resize_tile, write_tile
from vbiopsy.inputs.labelled_tiles import LabelledTiles
from vbiopsy.learn.tile_sets import TileSet, batches
from vbiopsy.packs.pack import Pack

_TILES_AT_ONCE = 32


@dataclass(frozen=True)
class Patches:
    tiles: TileSet
    anchors: np.ndarray
    """The position of the real tile that each was made from."""
    chosen: Chosen


def resized(tiles: TileSet, tile_px: int) -> TileSet:
    return TileSet(lambda row: resize_tile(tiles[row], tile_px), len(tiles))


class PatchMaker:
    """Embeds a real tile when it is first needed, and once."""

    def __init__(self, pack: Pack, read: LabelledTiles, settings: AugmentationSettings, seed: int) -> None:
        self.pack = pack
        self.read = read
        self.settings = settings
        self.seed = seed
        self._features: dict[int, np.ndarray] = {}

    def make(self, training: np.ndarray, folder: Path) -> Patches:
        """`training` holds positions among the real tiles. The patches are written to `folder`, and read from there."""
        random = np.random.default_rng(self.seed)
        aggressive = self.read.codes == 1
        count = self.settings.patches or min(int(aggressive[training].sum()), MAX_PATCHES)
        examples = training[pick_examples(aggressive[training], random)]
        features = self._embed(examples)
        patients = self.read.groups[examples]
        candidates = round(count * self.settings.candidates)
        chosen = choose_patches(features, aggressive[examples], patients, self.pack.redraw, count, candidates, random)
        with atomic_folder(folder) as temporary:
            for start in track(range(0, count, _TILES_AT_ONCE), "Drawing the chosen patches"):
                drawn = self.pack.reconstruct(chosen.vectors[start:][:_TILES_AT_ONCE], together=True)
                for number, tile in enumerate(drawn, start):
                    write_tile(temporary / f"{number + 1}.png", tile)
        tiles = TileSet(lambda row: read_tile(folder / f"{row + 1}.png"), count)
        return Patches(tiles, examples[chosen.anchors], chosen)

    def _embed(self, rows: np.ndarray) -> np.ndarray:
        new = [int(row) for row in rows if row not in self._features]
        tiles = resized(self.read.tiles.rows(new), self.pack.space.tile_px)
        for part, batch in batches(tiles, _TILES_AT_ONCE, "Embedding training tiles"):
            self._features.update(zip(new[part], self.pack.embed(batch), strict=True))
        return np.stack([self._features[row] for row in rows])
