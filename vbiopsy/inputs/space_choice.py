"""A feature space as a command's options choose it: a pack's, or an extractor's with no pack."""

from dataclasses import dataclass
from pathlib import Path

from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.extractors import Extractor
from vbiopsy.histology.extractors.naming import named_extractor, resized_space
from vbiopsy.packs.pack import load_pack


@dataclass(frozen=True)
class ChosenSpace:
    space: FeatureSpace
    weights: Path | None
    extractor: Extractor | None = None
    """Where it had to be loaded to learn the space."""


@dataclass(frozen=True)
class SpaceChoice:
    extractor: str | None = None
    pack: Path | str | None = None
    tile_um: float | None = None
    tile_px: int | None = None

    def resolve(self, usual_pack: str | None, weights: Path | None) -> ChosenSpace:
        if self.extractor and self.pack:
            raise InputError("a pack has its own extractor; give --pack or --extractor, not both")
        if self.extractor:
            extractor = named_extractor(self.extractor, self.tile_um, self.tile_px, weights)
            return ChosenSpace(extractor.space, weights, extractor)
        pack = load_pack(str(self.pack) if self.pack else usual_pack, "cpu", weights)
        if self.resized(pack.space) != pack.space:
            raise InputError(
                f"the pack {pack.name} has tiles of {pack.space.tile_um:g} µm and {pack.space.tile_px} px; "
                "leave out --tile-um and --tile-px, or give --extractor"
            )
        return ChosenSpace(pack.space, pack.extractor_weights)

    def resized(self, space: FeatureSpace) -> FeatureSpace:
        return resized_space(space, self.tile_um, self.tile_px)
