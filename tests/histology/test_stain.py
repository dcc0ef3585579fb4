import numpy as np
import pytest
from skimage.color import rgb2lab

from vbiopsy.histology import stain
from vbiopsy.histology.stain import normalize_stain


def stained(hematoxylin=(0.65, 0.70, 0.29), eosin=(0.25, 0.90, 0.36), strength=1.0):
    """One same piece of simulated tissue, under these stains."""
    amounts = np.random.default_rng(0).random((64, 64, 2)) ** 2 * 1.5 + 0.02
    return (240 * np.exp(-strength * amounts @ np.array([hematoxylin, eosin]))).astype(np.uint8)


def test_macenko_gives_what_torchstain_1_4_gives():
    normalized = normalize_stain(stained(), "macenko")
    first_pixels = [[148, 123, 163], [236, 233, 235], [95, 46, 86], [139, 89, 129], [141, 75, 113], [112, 91, 139]]

    np.testing.assert_allclose(normalized[0, :6].astype(int), first_pixels, atol=1)
    np.testing.assert_allclose(normalized.mean((0, 1)), [160.11, 123.41, 155.52], atol=0.3)


def test_reinhard_gives_tissue_the_targets_statistics_and_leaves_glass_alone():
    tile = stained()
    tile[:20] = 245
    normalized = normalize_stain(tile, "reinhard")
    colors = rgb2lab(normalized)[rgb2lab(tile)[..., 0] < stain.GLASS_LIGHTNESS]

    np.testing.assert_allclose(colors.mean(0), stain.REINHARD_MEAN, atol=0.5)
    np.testing.assert_allclose(colors.std(0), stain.REINHARD_STD, atol=0.5)
    assert (normalized[:20] == 245).all()


@pytest.mark.parametrize("method", ["reinhard", "macenko"])
def test_two_stainings_of_one_tissue_become_alike(method):
    one, other = stained(), stained((0.55, 0.75, 0.37), (0.18, 0.85, 0.49), strength=1.5)
    before = np.abs(one.astype(int) - other).mean()
    after = np.abs(normalize_stain(one, method).astype(int) - normalize_stain(other, method)).mean()
    assert after < before / 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["reinhard", "macenko"])
@pytest.mark.parametrize("color", [(255, 255, 255), (0, 0, 0), (180, 90, 150)])
def test_tile_of_one_color_stays_of_one_color(method, color):
    normalized = normalize_stain(np.full((32, 32, 3), color, np.uint8), method)
    assert len(np.unique(normalized.reshape(-1, 3), axis=0)) == 1
    assert color != (255, 255, 255) or (normalized == 255).all()
