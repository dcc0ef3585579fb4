"""What a page says about its pack and its input."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from vbiopsy.encoder.settings import SIMULATED_MODEL as SIMULATED_MODEL
from vbiopsy.packs.manifest import Manifest
from vbiopsy.report.left_out import remarks_section
from vbiopsy.report.page import Section, Text

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack


def pack_notices(manifest: Manifest) -> list[Text | str]:
    """A page's first line, which names its pack, and any warnings about it."""
    return [Text(pack_line(manifest)), *pack_warnings(manifest)]


def pack_line(manifest: Manifest) -> str:
    return f"Pack: {manifest.name} (tiles of {manifest.space.tile_um:g} µm and {manifest.space.tile_px} px)."


def pack_warnings(manifest: Manifest) -> list[str]:
    notices = []
    if manifest.demonstration:
        notices.append(
            f"{manifest.name} is a demonstration pack with no TCGA signatures. "
            "Its tiles and scores show how vbiopsy works, and are not results to publish."
        )
    if manifest.round_trip and manifest.round_trip.fails(manifest.space.fit):
        finding = manifest.round_trip.describe(manifest.space.fit)
        notices.append(f"The round trip of {manifest.name} {finding}: its generator may not belong to this extractor.")
    return notices


def input_section(pack: "Pack", statuses: pd.DataFrame, notes: Sequence[str]) -> Section:
    space = pack.space
    about = (
        f"Pack {pack.name} (digest {pack.digest[:12]}): {space.feature_dim} features from {space.extractor}, "
        f"on tiles of {space.tile_um:g} µm and {space.tile_px} px, seeing the central {space.window_px} px."
    )
    return remarks_section(statuses, [about, *notes], "Input and pack")
