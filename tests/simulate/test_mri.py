import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.mri.grid import Grid
from vbiopsy.mri.regions import Region
from vbiopsy.simulate.mri import TumorTraits, simulate_study, simulate_varied_study
from vbiopsy.simulate.mri.studies import varied_phantom


def measures(study, mask):
    tumor = sitk.GetArrayFromImage(mask) > 0
    uptake = (study.voxels[1] - study.voxels[0]) / study.voxels[0][tumor].mean()
    depth = ndimage.distance_transform_edt(tumor, study.grid.spacing)
    core, shell = depth > 0.6 * depth.max(), (depth > 0.15 * depth.max()) & (depth < 0.35 * depth.max())
    return {
        "size": tumor.sum(),
        "enhancement": uptake[tumor].mean(),
        "heterogeneity": uptake[depth > 3].std() / uptake[depth > 3].mean(),
        "rim": uptake[shell].mean() / uptake[core].mean(),
        "spiculation": np.count_nonzero(tumor & ~ndimage.binary_erosion(tumor)) / tumor.sum() ** (2 / 3),
    }


@pytest.mark.parametrize("trait", ["size", "enhancement", "heterogeneity", "rim", "spiculation"])
def test_each_trait_shows_in_the_images(trait):
    values = np.linspace(-2, 2, 7)
    traits = (TumorTraits(**{"rim": -2.5, trait: value}) for value in values)
    studies = (simulate_study(np.random.default_rng(seed), each) for seed, each in enumerate(traits))
    assert np.corrcoef(values, [measures(*study)[trait] for study in studies])[0, 1] > 0.7


def test_the_same_seed_gives_the_same_study():
    first, again, other = (simulate_study(np.random.default_rng(seed), tiny=True)[0].voxels for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_varied_studies_differ_in_view_and_phases_and_have_an_enhancing_tumor():
    widths_mm, phases = [], set()
    for seed in range(24):
        study, mask = simulate_varied_study(np.random.default_rng(seed), voxel_mm=3.0)
        tumor = sitk.GetArrayFromImage(mask) > 0
        assert study.grid.matches(Grid.of(mask))
        assert study.voxels[1][tumor].mean() > 1.1 * study.voxels[0][tumor].mean()
        widths_mm.append(study.grid.shape[2] * 3)
        phases.add(len(study.voxels))
    assert min(widths_mm) < 170 < 300 <= max(widths_mm)
    assert phases == {2, 3}


def test_the_regions_put_the_tumor_in_the_breast_and_the_heart_behind_the_wall():
    for seed in range(4):
        phantom = varied_phantom(np.random.default_rng(seed), voxel_mm=4.0, lesions=1, hard=True)
        tumor = sitk.GetArrayFromImage(phantom.mask) > 0
        assert (phantom.regions[tumor] == Region.BREAST).all()
        front_to_back = [np.nonzero(phantom.regions == region)[1].mean() for region in list(Region)[1:]]
        assert front_to_back[0] < min(front_to_back[1:])
        beside_breast = ndimage.binary_dilation(phantom.regions == Region.BREAST)
        assert (phantom.regions[beside_breast] == Region.BEHIND_WALL).mean() < 0.001
