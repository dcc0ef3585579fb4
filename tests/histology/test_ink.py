import numpy as np
import pytest
from PIL import Image

from tests.support.slides import GLASS, embedded, tissue, write_slide
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.histology.filters import ink_fraction
from vbiopsy.histology.inputs import find_histology
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.inputs.tile_collection import read_tiles

INKS = {
    "green": (40, 130, 95),
    "pale green": (130, 200, 170),
    "blue": (35, 70, 160),
    "navy": (30, 30, 120),
    "black": (38, 36, 48),
    "thin black": (90, 88, 100),
    "red": (200, 40, 55),
}
MOST_INK = HistologySettings().max_ink_fraction


def inked(image, ink):
    """Simulated ink, which filters the light that has passed the image."""
    noise = np.random.default_rng(0).normal(0, 4, image.shape)
    return (image / np.array(GLASS) * ink + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("downsamples", [(1,), (1, 4, 32)])
@pytest.mark.parametrize("ink", INKS)
def test_ink_on_the_glass_is_rejected_and_counted(ink, downsamples, tmp_path):
    clean = tissue(1, 2, side=64)
    marked = np.hstack([clean, inked(np.full((64, 64, 3), GLASS), INKS[ink])])
    path = write_slide(tmp_path / "a.tif", marked, 0.5, downsamples)

    part = embedded(path)

    assert part.note.startswith("2 tiles kept, 1 ink")
    assert part.bag.centers_px.tolist() == [[32, 32], [96, 32]]
    assert len(embedded(path, max_ink_fraction=1).bag.features) == 3


def test_commands_that_read_pixels_leave_ink_out_too(tmp_path):
    marked = np.hstack([tissue(1, 2), inked(np.full((32, 32, 3), GLASS), INKS["green"])])
    tiles = read_tiles(find_histology(write_slide(tmp_path / "a.svs", marked)), Cutting(tile_um=32, tile_px=32))
    assert (len(tiles), tiles.notes) == (2, ("1 tiles under ink were left out, in a.",))


@pytest.mark.parametrize("ink", ["green", "blue", "navy", "black"])
def test_a_stroke_over_real_tissue_is_ink(ink, shared):
    for file in sorted((shared / "data/tiles-tcga-brca").rglob("*.jpg"))[::20]:
        tile = np.array(Image.open(file).convert("RGB"))
        tile[: len(tile) // 2] = inked(tile[: len(tile) // 2], INKS[ink])
        assert ink_fraction(Image.fromarray(tile)) > MOST_INK, file


@pytest.mark.parametrize("name", ["breast-ucsb", "crc-kather2016", "other-cancers", "tcga-brca"])
def test_real_stains_from_lavender_to_red_are_no_ink(name, shared):
    files = [file for file in (shared / f"data/tiles-{name}").rglob("*") if file.suffix in (".jpg", ".png")]
    assert max(ink_fraction(Image.open(file).convert("RGB").crop((0, 0, 150, 150))) for file in files) <= MOST_INK
