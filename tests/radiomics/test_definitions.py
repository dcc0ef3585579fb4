"""The native engine against the definitions, worked out slowly here. Needs neither pyradiomics nor outside files."""

import itertools

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes

from tests.support.radiomics import as_image, ball, texture
from vbiopsy.radiomics import RadiomicsSettings, extract, extract_study
from vbiopsy.radiomics.features.mcc import maximal_correlations

DIRECTIONS = [way for way in itertools.product((-1, 0, 1), repeat=3) if way > (0, 0, 0)]
seeds = st.integers(0, 2**32 - 1)


def ragged_levels(seed):
    """Levels from 1, with 0 outside the region and a border of 0."""
    rng = np.random.default_rng(seed)
    levels = rng.choice([1, 2, 3, 5, 8], (5, 6, 7), p=rng.dirichlet(np.ones(5))) * (rng.random((5, 6, 7)) < 0.8)
    levels[0, 0, :2] = 1, 8
    return np.pad(levels, 1)


def measure(levels, feature_class):
    params = {"setting": {"binWidth": 1}, "featureClass": {feature_class: None}}
    found = extract(as_image(levels), as_image(levels > 0), params)
    return {name.removeprefix(f"original_{feature_class}_"): value for name, value in found.items()}


def shifted(levels, direction):
    return np.roll(levels, direction, (0, 1, 2))


def groups(levels, structure):
    """The level and size of each connected group of one level."""
    sizes = {i: np.bincount(ndimage.label(levels == i, structure)[0].ravel())[1:] for i in np.unique(levels)[1:]}
    return np.array([(i, size) for i in sizes for size in sizes[i]], float).T


def entropy_of(*columns):
    return stats.entropy(np.unique(np.transpose(columns), axis=0, return_counts=True)[1], base=2)


def second_singular_value(pairs):
    pairs = pairs[pairs.any(axis=1)][:, pairs.any(axis=1)]
    margin = pairs.sum(axis=1)
    return np.append(np.linalg.svd(pairs / np.sqrt(np.outer(margin, margin)), compute_uv=False), 0)[1]


@given(seeds)
def test_cooccurrence(seed):
    levels, expected = ragged_levels(seed), []
    for direction in DIRECTIONS:
        both = (levels > 0) & (shifted(levels, direction) > 0)
        one, other = levels[both], shifted(levels, direction)[both]
        i, j = np.append(one, other), np.append(other, one)
        pairs = np.histogram2d(i, j, np.arange(10))[0]
        shade = np.mean((i + j - 2 * i.mean()) ** 3)
        expected.append([np.mean(i * j), np.mean((i - j) ** 2), shade, entropy_of(i, j), second_singular_value(pairs)])
    found = measure(levels, "glcm")
    names = ["Autocorrelation", "Contrast", "ClusterShade", "JointEntropy", "MCC"]
    assert [found[name] for name in names] == pytest.approx(np.mean(expected, axis=0), rel=1e-8, abs=1e-9)


@given(seeds, st.integers(1, 400), st.sampled_from(["noise", "band", "blocks", "alternating"]))
def test_maximal_correlation_is_the_second_singular_value(seed, size, kind):
    i, j = np.indices((size, size))
    rate = {
        "noise": np.full((size, size), 3.0),
        "band": 50 * np.exp(-((i - j) ** 2) / 4),
        "blocks": 20.0 * (i // 7 == j // 7),
        "alternating": 20.0 * ((i + j) % 2) + 0.01,
    }[kind]
    pairs = np.random.default_rng(seed).poisson(rate).astype(np.int32)
    pairs[0, 0] += 1
    pairs = pairs + pairs.T
    found = np.empty(1)
    maximal_correlations(pairs[None], pairs.sum(axis=1)[None] / pairs.sum(), found)
    assert found[0] == pytest.approx(second_singular_value(pairs), abs=1e-8)


@given(seeds)
def test_runs(seed):
    levels, expected = ragged_levels(seed), []
    for direction in DIRECTIONS:
        line = np.zeros((3, 3, 3))
        line[tuple(1 + np.outer(direction, [-1, 0, 1]))] = 1
        i, j = groups(levels, line)
        expected.append([np.mean(j**2 / i**2), np.mean(i**2 / j**2), j.var(), entropy_of(i, j)])
    found = measure(levels, "glrlm")
    names = ["LongRunLowGrayLevelEmphasis", "ShortRunHighGrayLevelEmphasis", "RunVariance", "RunEntropy"]
    assert [found[name] for name in names] == pytest.approx(np.mean(expected, axis=0))


@given(seeds)
def test_zones(seed):
    levels = ragged_levels(seed)
    i, j = groups(levels, np.ones((3, 3, 3)))
    found = measure(levels, "glszm")
    names = ["LargeAreaHighGrayLevelEmphasis", "SmallAreaEmphasis", "GrayLevelVariance", "ZonePercentage"]
    expected = [np.mean(i**2 * j**2), np.mean(1 / j**2), i.var(), len(j) / j.sum()]
    assert [found[name] for name in names] == pytest.approx(expected)


@given(seeds)
def test_dependences_and_tone_differences(seed):
    levels = ragged_levels(seed)
    inside = levels > 0
    around = np.array([shifted(levels, sign * np.array(way))[inside] for way in DIRECTIONS for sign in (1, -1)])
    i, j = levels[inside], 1 + (around == levels[inside]).sum(axis=0)
    assert measure(levels, "gldm")["LargeDependenceLowGrayLevelEmphasis"] == pytest.approx(np.mean(j**2 / i**2))
    difference = np.abs(i - around.sum(axis=0) / (around > 0).sum(axis=0).clip(1)) * around.any(axis=0)
    share = np.bincount(i)[i] / len(i)
    assert measure(levels, "ngtdm")["Coarseness"] == pytest.approx(1 / np.sum(share * difference))


def test_first_order():
    x = texture()[ball()]
    p10, p90 = np.percentile(x, [10, 90])
    middle = x[(x >= p10) & (x <= p90)]
    expected = {
        "90Percentile": p90,
        "Median": np.median(x),
        "InterquartileRange": stats.iqr(x),
        "Skewness": stats.skew(x),
        "Kurtosis": stats.kurtosis(x, fisher=False),
        "RobustMeanAbsoluteDeviation": np.abs(middle - middle.mean()).mean(),
        "TotalEnergy": np.sum((x + 7) ** 2) * 0.8 * 1.7,
        "Entropy": stats.entropy(np.histogram(x, 20)[0], base=2),
    }
    params = {"setting": {"binCount": 20, "voxelArrayShift": 7}, "featureClass": {"firstorder": list(expected)}}
    found = extract(as_image(texture()), as_image(ball()), params)
    assert list(found.values()) == pytest.approx(list(expected.values()), rel=1e-10)


@pytest.mark.parametrize("wavelet", ["coif1", "haar", "sym8"])
def test_wavelet_bands_wrap_around_odd_and_even_axes(wavelet):
    image, inside = texture((5, 8, 7)), ~ball((5, 8, 7), 2)
    bands = pywt.swtn(np.pad(image, [(0, 1), (0, 0), (0, 1)], "wrap"), wavelet, 1, axes=(2, 1, 0))[0]
    params = {"imageType": {"Wavelet": {"wavelet": wavelet}}, "featureClass": {"firstorder": ["Energy"]}}
    found = extract(as_image(image), as_image(inside), params)
    for key, band in bands.items():
        name = f"wavelet-{key.replace('a', 'L').replace('d', 'H')}_firstorder_Energy"
        assert found[name] == pytest.approx(np.sum(band[:5, :, :7][inside] ** 2), rel=1e-12)


@given(seeds)
def test_diameters_join_the_farthest_mesh_vertices(seed):
    levels = ragged_levels(seed) * np.pad(np.random.default_rng(seed).random((5, 6, 7)) < 0.3, 1)
    vertices = marching_cubes(levels > 0, 0.5, method="lorensen")[0].astype(float) * (1.7, 1.0, 0.8)
    found = measure(levels, "shape")
    assert found["Maximum3DDiameter"] == pytest.approx(pdist(vertices).max())
    for axis, plane in enumerate(["Slice", "Column", "Row"]):
        same_plane = pdist(vertices[:, [axis]]) == 0
        assert found[f"Maximum2DDiameter{plane}"] == pytest.approx(pdist(vertices)[same_plane].max())


def test_box_has_the_volume_of_its_voxels_less_the_bevels():
    found = measure(np.pad(np.ones((4, 5, 6), int), 1), "shape")
    edges_cut, corners_cut = 4 * (3 + 4 + 5) / 8, 8 * (1 / 8 - 1 / 48)
    assert found["MeshVolume"] == pytest.approx((4 * 5 * 6 - edges_cut - corners_cut) * 0.8 * 1.7)
    assert found["MajorAxisLength"] == pytest.approx(4 * np.std(np.arange(4) * 1.7))


@given(seeds)
def test_closed_mesh_volume_of_a_ragged_region_survives_a_distant_voxel(seed):
    """An open mesh would make the volume depend on where the region lies in its bounding box."""
    settings = RadiomicsSettings(mesh="closed", parameters={"featureClass": {"shape": ["MeshVolume"]}})

    def volume(levels):
        row = extract_study({"pre": as_image(levels)}, {"tumor": as_image(levels > 0)}, settings)
        return row["tumor_original_shape_MeshVolume"]

    levels = np.pad(ragged_levels(seed), [(9, 0), (5, 0), (3, 0)])
    alone = volume(levels)
    levels[0, 0, 0] = 1
    assert volume(levels) == pytest.approx(alone + 0.8 * 1.7 / 6)


@pytest.mark.parametrize("value", [0.1, -3e38])
@pytest.mark.parametrize("setting", [{"binCount": 64}, {"binWidth": 25}], ids=str)
def test_region_of_one_value(value, setting):
    found = extract(as_image(np.full(ball().shape, value)), as_image(ball()), {"setting": setting})
    assert np.isfinite(list(found.values())).all()
    expected = {"glcm_Correlation": 1, "glcm_MCC": 1, "ngtdm_Coarseness": 1e6, "firstorder_Skewness": 0}
    assert {name: found[f"original_{name}"] for name in expected} == expected


@given(seeds, st.sampled_from(["normal", "ties", "outlier"]), st.sampled_from([1, 3, 64, 900]), st.integers(2, 12))
def test_percentiles_whatever_the_bins(seed, kind, bins, side):
    x = np.random.default_rng(seed).standard_normal((2, side, side))
    x = {"normal": x, "ties": x.round(), "outlier": np.where(x == x.max(), 1e9, x)}[kind]
    p10, p25, median, p75, p90 = np.percentile(x, [10, 25, 50, 75, 90])
    expected = {"10Percentile": p10, "Median": median, "90Percentile": p90, "InterquartileRange": p75 - p25}
    params = {"setting": {"binCount": bins}, "featureClass": {"firstorder": list(expected)}}
    found = extract(as_image(x), as_image(np.ones(x.shape, bool)), params)
    assert list(found.values()) == pytest.approx(list(expected.values()), rel=1e-12, abs=1e-15)


@pytest.mark.parametrize(("top", "distances"), [(2500, [1]), (4000, [1]), (600, [1, 2]), (600, [2, 2])], ids=str)
def test_tone_differences_where_the_neighbors_sum_to_more_than_16_bits(top, distances):
    levels = np.random.default_rng(0).integers(top - 20, top, (7, 8, 9))
    levels[0, 0, 0] = 1
    shells = np.isin(np.abs(np.indices((5, 5, 5)) - 2).max(axis=0), distances).astype(int)
    total, count = (ndimage.correlate(x, shells, mode="constant") for x in (levels, np.ones_like(levels)))
    share = np.bincount(levels.ravel())[levels] / levels.size
    params = {"setting": {"binWidth": 1, "distances": distances}, "featureClass": {"ngtdm": ["Coarseness"]}}
    found = extract(as_image(levels), as_image(levels > 0), params)
    assert found["original_ngtdm_Coarseness"] == pytest.approx(1 / np.sum(share * np.abs(levels - total / count)))


def test_cooccurrence_with_so_many_levels_that_directions_take_turns():
    levels = ragged_levels(0)
    few, many = measure(levels, "glcm"), measure(np.where(levels > 0, 50 * (levels - 1) + 1, 0), "glcm")
    assert many["Contrast"] == pytest.approx(50**2 * few["Contrast"])
    names = ["MCC", "JointEntropy", "Correlation", "Imc1"]
    assert [many[name] for name in names] == pytest.approx([few[name] for name in names])
