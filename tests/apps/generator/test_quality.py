import numpy as np
import pytest
from scipy import linalg, ndimage
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import polynomial_kernel

from vbiopsy.apps.generator.evaluation.quality.artifacts import find_artifacts
from vbiopsy.apps.generator.evaluation.quality.copies import find_copies
from vbiopsy.apps.generator.evaluation.quality.distances import frechet_distance, kernel_distance, measure_distances
from vbiopsy.core.errors import InputError
from vbiopsy.gan.fidelity import cohort_errors, pixel_correlation, tile_errors, unrelated_l1
from vbiopsy.histology.tiles import orient, read_tile


def textures(count, seed, side=48):
    random = np.random.default_rng(seed)
    grain = ndimage.gaussian_filter(random.normal(size=(count, side, side, 1)), (0, 1.2, 1.2, 0), mode="wrap")
    return as_tiles(random.uniform(110, 170, (count, 1, 1, 3)) + 90 * grain + random.normal(0, 2, grain.shape))


def as_tiles(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def test_errors_and_baselines_are_those_of_the_definitions():
    real, redrawn, training = normal(0, 3, 300, 6)
    errors = tile_errors(real, redrawn, training)
    assert errors.feature_l1[7] == pytest.approx(np.abs(real[7] - redrawn[7]).mean())
    assert errors.constant[7] == pytest.approx(np.abs(real[7] - training.mean(0)).mean())
    assert errors.nearest_tile.to_numpy() == pytest.approx(cdist(real, training, "cityblock").min(1) / 6)
    assert unrelated_l1(real) == pytest.approx(pdist(real, "cityblock").mean() / 6)
    tiles = textures(9, 0) // 2 + textures(1, 1) // 2
    assert pixel_correlation(tiles) == pytest.approx(1 - pdist(tiles.mean(3).reshape(9, -1), "correlation").mean())


def test_without_training_tiles_a_patient_is_not_its_own_baseline():
    real, groups = np.array([[0.0], [0.0], [3.0], [5.0]]), np.array(list("aabc"))
    errors = tile_errors(real, real, groups=groups)
    assert errors.nearest_tile.tolist() == [3, 3, 2, 2]
    assert errors.constant.tolist() == pytest.approx([4, 4, 3 - 5 / 3, 4])
    assert tile_errors(real, real, groups=np.zeros(4)).nearest_tile.isna().all()


def test_repeating_a_patients_tiles_does_not_narrow_the_interval():
    real, redrawn = normal(0, 2, 12, 5)
    cohorts, tables = np.repeat(["a", "b"], 6), []
    for rows in np.arange(12), np.arange(12).repeat(9):
        errors = tile_errors(real[rows], redrawn[rows], real)
        tables.append(cohort_errors(errors, real[rows], redrawn[rows], cohorts[rows], rows).set_index("cohort"))
    once, repeated = tables
    assert repeated.patients.to_dict() == {"a": 6, "b": 6, "all": 12}
    assert once.feature_l1["b"] == pytest.approx(np.abs(real - redrawn)[6:].mean())
    assert repeated.ci_low.to_numpy() == pytest.approx(once.ci_low.to_numpy())


@pytest.mark.parametrize("rows", [6, 60])
def test_distances_match_the_textbook_formulas(rows):
    first, second = normal(0, rows, 10), normal(1, rows + 2, 10) * 1.5 + 0.3
    one, other = np.cov(first.T), np.cov(second.T)
    roots = np.sqrt(linalg.eigvals(one @ other).real.clip(0)).sum()
    expected = ((first.mean(0) - second.mean(0)) ** 2).sum() + np.trace(one + other) - 2 * roots
    assert frechet_distance(first, second) == pytest.approx(expected, rel=1e-5)
    within = [polynomial_kernel(each)[np.triu_indices(len(each), 1)].mean() for each in (first, second)]
    assert kernel_distance(first, second) == pytest.approx(sum(within) - 2 * polynomial_kernel(first, second).mean())


def test_a_perfect_generator_sits_on_the_floor_and_a_poor_one_above_it():
    real = normal(0, 80, 64)
    kid, fid = measure_distances(real, real)
    assert (kid.redrawn, fid.redrawn) == (kid.floor, fid.floor)
    assert abs(kid.floor) < 2 * kid.floor_sd
    assert fid.floor > 20
    assert all(each.redrawn > each.floor + 3 * each.floor_sd for each in measure_distances(real, real + 0.7))
    with pytest.raises(InputError, match="at least 8"):
        measure_distances(real[:5], real[:5])


def test_copies_are_found_in_every_orientation_and_color():
    training, sources = textures(40, 0), np.arange(8) * 3
    copies = np.stack([orient(training[row], way) for way, row in enumerate(sources)])
    copies = as_tiles(copies * (0.6, 0.9, 0.7) + 30 + 4 * normal(0, *copies.shape))
    found = find_copies(np.concatenate([copies, textures(20, 1)]), training)
    assert found.copies.tolist() == [True] * 8 + [False] * 20
    assert found.known_row[:8].tolist() == sources.tolist()


def test_a_shifted_copy_is_found_among_the_nearest_in_features():
    fields = textures(30, 0, side=72)
    training, shifted = fields[:, :48, :48], orient(fields[:, 20:68, 13:61], 3)
    assert find_copies(shifted, training, shifted.mean((1, 2)), training.mean((1, 2))).copies.all()


def test_specks_on_glass_are_no_copies_of_each_other():
    tiles = np.full((2, 48, 48, 3), 240, np.uint8)
    tiles[0, 10:13, 10:13] = tiles[1, 25:28, 20:23] = 60
    assert not find_copies(tiles[:1], tiles[1:]).copies.any()


def blotch(tiles):
    tiles[:, 6:14, 30:38, 1] += 20


def dead_pixel(tiles):
    tiles[:, 9, 33] = 0


def flat_patch(tiles):
    tiles[:, 4:16, 28:40] = tiles.mean((1, 2), keepdims=True)


def checkerboard(tiles):
    tiles += 2 * (-1) ** np.indices((48, 48)).sum(0)[..., None]


def stripes_of_any_phase(tiles):
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (len(tiles), 1, 1, 1))
    tiles += 3 * np.sin(np.arange(48)[:, None] * np.pi / 2 + phases)


@pytest.mark.parametrize(
    ("plant", "name", "where"),
    [
        (blotch, "fixed blotch", "x 3"),
        (dead_pixel, "fixed detail", "x 33, y 9"),
        (flat_patch, "fixed contrast", "x 3"),
        (checkerboard, "periodic pattern", "every 2 px across and 2 px down"),
        (stripes_of_any_phase, "periodic pattern", "every 4 px across"),
    ],
)
def test_a_planted_artifact_is_found_and_located(plant, name, where):
    drawn = textures(100, 0).astype(float)
    plant(drawn)
    found = {check.name: check for check in find_artifacts(as_tiles(drawn), textures(100, 1)).found}
    assert found[name].where.startswith(where)


def test_a_waves_amplitude_is_in_gray_levels():
    for plant, amplitude in (checkerboard, 2), (stripes_of_any_phase, 3):
        drawn = textures(60, 0).astype(float)
        plant(drawn)
        assert find_artifacts(as_tiles(drawn), textures(60, 1)).checks[-1].drawn == pytest.approx(amplitude, rel=0.1)


@pytest.mark.parametrize("count", [8, 30, 100])
def test_chance_is_no_artifact(count):
    assert not any(find_artifacts(textures(count, seed), textures(count, seed + 9), seed).found for seed in range(4))


def test_coarse_tissue_is_no_periodic_pattern():
    coarse = ndimage.gaussian_filter(normal(0, 200, 48, 48, 3), (0, 3, 3, 0), mode="wrap")
    assert not find_artifacts(as_tiles(128 + 350 * coarse), textures(20, 1)).found


def test_what_the_real_tiles_have_too_is_no_artifact():
    drawn, real = textures(100, 0).astype(float), textures(100, 1).astype(float)
    blotch(real)
    drawn[:, 6:14, 30:38, 1] += 15
    assert not find_artifacts(as_tiles(drawn), as_tiles(real)).found


def test_real_tiles_have_no_artifact_and_are_no_copies(shared):
    files = sorted((shared / "data/tiles-crc-kather2016").glob("*/*.png"))[::2]
    first, second = (np.stack([read_tile(file, 96) for file in half]) for half in (files[::2], files[1::2]))
    assert not find_artifacts(first, second).found
    assert not find_copies(first, second, first.mean((1, 2)), second.mean((1, 2))).copies.any()
