import numpy as np
import pytest
import SimpleITK as sitk

from tests.support.segmenters import study_of
from vbiopsy.core.errors import InputError
from vbiopsy.mri.masks import mask_voxels, read_mask
from vbiopsy.mri.segment.accuracy import measure_accuracy
from vbiopsy.mri.segment.edges import refine
from vbiopsy.mri.segment.inputs import resize
from vbiopsy.mri.segment.segmentation import segment_study
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri import simulate_study, simulate_varied_study


@pytest.fixture(scope="module")
def segment():
    settings = SegmentationSettings()
    segmenter = load_segmenter(settings)
    return lambda study: mask_voxels(segment_study(study, segmenter, settings).mask, study)


def dice(found, truth):
    return measure_accuracy(found, truth, np.ones(3)).dice


def real_study(folder):
    return Study.from_images([sitk.ReadImage(p) for p in (folder / "pre.nii.gz", *sorted(folder.glob("post*")))])


def test_the_mask_does_not_depend_on_units_orientation_or_a_late_phase(segment):
    study, mask = simulate_study(np.random.default_rng(0), tiny=True)
    found, phases = segment(study), np.stack(study.voxels)
    assert dice(found, mask_voxels(mask, study)) > 0.8
    assert dice(segment(study_of(phases * 1e-4, spacing=(2, 2, 2))), found) > 0.995
    assert dice(segment(study_of(phases.transpose(0, 3, 2, 1), spacing=(2, 2, 2))).T, found) > 0.9
    assert dice(segment(study_of(phases[:2], spacing=(2, 2, 2))), found) > 0.9


def test_it_takes_the_tumor_and_not_the_heart(segment):
    study, mask = simulate_varied_study(np.random.default_rng(0), voxel_mm=2.0, hard=True)
    assert measure_accuracy(segment(study), mask_voxels(mask, study), study.grid.spacing).took_tumor


def test_studies_without_enhancement_fail(segment):
    pre, post, _ = simulate_study(np.random.default_rng(1), tiny=True)[0].voxels
    for phases, reason in [([pre, pre], "no tumor"), ([post, pre], "no .*tumor"), ([0 * pre, post], "is blank")]:
        with pytest.raises(InputError, match=reason):
            segment(study_of(phases, spacing=(2, 2, 2)))


def test_refinement_draws_a_finer_edge_than_the_coarse_grid():
    z, y, x = np.ogrid[-20:20, -20:20, -20:20]
    truth = np.sqrt(z**2 + y**2 + x**2) < 10 + 2 * np.sin(x / 1.5) * np.sin(y / 1.5)
    study = study_of([np.full(truth.shape, 100), 100 + 150 * truth])
    coarse = resize(truth, (10, 10, 10))
    assert 1 - dice(refine(study, coarse) > 0, truth) < (1 - dice(resize(coarse, truth.shape) > 0.5, truth)) / 2


def test_on_the_real_nact_study(shared, segment):
    folder = shared / "data/breast-dce-nact-pilot/nifti/UCSF-BR-06"
    study = real_study(folder)
    assert dice(segment(study), mask_voxels(read_mask(folder / "ftv_mask.nii.gz", study), study)) >= 0.6


def test_on_the_real_duke_study(shared, segment):
    folder = shared / "data/breast-dce-duke-153/nifti"
    study = real_study(folder)
    found, box = segment(study), mask_voxels(read_mask(folder / "tumour_box.nii.gz", study), study)
    assert 0.5 < found.sum() * study.grid.voxel_mm3 / 3869 < 2
    assert box[found].mean() >= 0.8
