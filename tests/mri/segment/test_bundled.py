import numpy as np
import pytest

from pipelines.segmenter.real_studies import COPIES, REAL, painted_out, real_case
from tests.support.segmenters import study_of
from vbiopsy.apps.segmenter.data import HeldOut
from vbiopsy.apps.segmenter.trial import try_segmenter
from vbiopsy.core.errors import InputError
from vbiopsy.mri.masks import mask_voxels
from vbiopsy.mri.regions import Landmark, Region
from vbiopsy.mri.segment.accuracy import measure_accuracy
from vbiopsy.mri.segment.anatomy import enclosed_by_cavity
from vbiopsy.mri.segment.edges import refine
from vbiopsy.mri.segment.inputs import Phases
from vbiopsy.mri.segment.resampling import resize
from vbiopsy.mri.segment.segmentation import segment_study
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.segment.sides import on_side
from vbiopsy.simulate.mri import TumorTraits, simulate_study, simulate_varied_study
from vbiopsy.simulate.mri.streams import held_out_study
from vbiopsy.simulate.mri.studies import varied_phantom


@pytest.fixture(scope="module")
def segment():
    settings = SegmentationSettings()
    segmenter = load_segmenter(settings)
    return lambda study: mask_voxels(segment_study(study, segmenter, settings).mask, study)


def dice(found, truth):
    return measure_accuracy(found, truth, np.ones(3)).dice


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


def test_the_close_look_outlines_a_small_tumor_better_than_the_tumor_network_alone():
    segmenter, close, alone = load_segmenter(SegmentationSettings()), [], []
    for seed in range(4):
        study, mask = simulate_study(np.random.default_rng(seed), TumorTraits(size=-2.5, spiculation=2))
        close.append(dice(segmenter.detect(study, None) > 0.1, mask_voxels(mask, study)))
        alone.append(dice(refine(study, segmenter.probability(study)) > 0.1, mask_voxels(mask, study)))
    assert np.mean(close) > np.mean(alone) > 0.7


def test_a_box_beside_a_small_tumor_is_told_that_the_lesion_lies_elsewhere():
    study, mask = simulate_study(np.random.default_rng(0))
    box = np.zeros(study.grid.shape, np.uint8)
    box[:, :, :8] = 1
    assert not (box & mask_voxels(mask, study)).any()
    with pytest.raises(InputError, match="there is a lesion elsewhere"):
        segment_study(study, load_segmenter(SegmentationSettings()), SegmentationSettings(), study.grid.image(box))


def test_refinement_draws_a_finer_edge_than_the_coarse_grid():
    z, y, x = np.ogrid[-20:20, -20:20, -20:20]
    truth = np.sqrt(z**2 + y**2 + x**2) < 10 + 2 * np.sin(x / 1.5) * np.sin(y / 1.5)
    study = study_of([np.full(truth.shape, 100), 100 + 150 * truth])
    coarse = resize(truth, (10, 10, 10))
    assert 1 - dice(refine(study, coarse) > 0, truth) < (1 - dice(resize(coarse, truth.shape) > 0.5, truth)) / 2


def test_a_core_that_does_not_enhance_stays_in_a_sure_lesion():
    radius = np.sqrt(sum(np.square(axis + 0.5) for axis in np.ogrid[-24:24, -24:24, -24:24]))
    study = study_of([np.full(radius.shape, 100), 100 + 150 * ((radius > 10) & (radius < 18))])
    assert dice(refine(study, resize(radius < 18, (24, 24, 24))) > 0, radius < 18) > 0.98


def test_a_brighter_neighbor_does_not_shrink_a_lesion():
    z, y, x = np.ogrid[-16:16, -16:16, -24:24]
    weak, bright = (np.sqrt(z**2 + y**2 + (x - center) ** 2) < 5 for center in (-8, 8))
    pre = np.full(weak.shape, 100)
    alone = refine(study_of([pre, pre + 50 * weak]), resize(weak, (16, 16, 24)))
    both = refine(study_of([pre, pre + 50 * weak + 200 * bright]), resize(weak | bright, (16, 16, 24)))
    assert np.array_equal(alone[..., :24] > 0, both[..., :24] > 0)


def test_a_crop_that_shows_no_skin_or_chest_is_still_a_breast(segment):
    for seed in range(6):
        study, mask = simulate_study(np.random.default_rng(seed), tiny=True)
        assert dice(segment(study), mask_voxels(mask, study)) > 0.8


def test_a_heart_that_the_network_takes_for_a_breast_is_not_the_tumor(segment):
    study, mask = held_out_study(14, 213, hard=True)
    assert dice(segment(study), mask_voxels(mask, study)) > 0.8


def test_what_lies_between_the_lungs_is_enclosed_and_a_breast_in_front_of_them_is_not():
    behind, heart = np.zeros((2, 6, 20, 20), bool)
    behind[:, 10:] = heart[2:, 10:16, 7:13] = True
    behind[heart] = False
    behind[2:4, 2:4, 2:4] = True  # a tumor that was taken for an organ
    assert np.array_equal(enclosed_by_cavity(behind), heart)
    assert not enclosed_by_cavity(np.zeros_like(behind)).any()


def test_the_breast_region_holds_the_breast_and_not_what_lies_behind_the_wall():
    phantom = varied_phantom(np.random.default_rng(1), voxel_mm=2.0, lesions=1, hard=True)
    anatomy = load_segmenter(SegmentationSettings()).find_anatomy(Phases.of(phantom.study, 2.0).overview)
    region = anatomy.breast(phantom.regions.shape)
    assert region[phantom.regions == Region.BREAST].mean() > 0.95
    assert region[phantom.regions == Region.BEHIND_WALL].mean() < 0.02
    for landmark in Landmark:
        found, true = resize(anatomy.landmarks[landmark], region.shape), phantom.landmarks[landmark]
        assert found[true].mean() > 10 * found[~true].mean()


def trial(case):
    reference = case.study.grid.image(case.reference.astype(np.uint8))
    held_out = HeldOut("real", "real", lambda: (case.study, reference))
    return try_segmenter(load_segmenter(SegmentationSettings()), held_out)


@pytest.mark.parametrize("alter", [None, "reoriented", "thick slices"])
def test_on_the_real_nact_study(shared, alter):
    case = real_case(shared / "data", "NACT UCSF-BR-06")
    found = trial(COPIES[alter](case) if alter else case)
    assert found.accuracy.dice >= 0.75
    assert not found.message


@pytest.mark.parametrize("alter", [None, "reoriented", "thick slices"])
def test_a_real_study_with_the_heart_in_view_gets_the_tumor(shared, alter):
    case = real_case(shared / "data", "NACT UCSF-BR-08")
    found = trial(COPIES[alter](case) if alter else case)
    assert found.accuracy.dice >= 0.75
    assert not found.message


def test_on_the_real_duke_study(shared):
    found = trial(real_case(shared / "data", "Duke 153"))
    assert 0.5 < found.preview.volume_mm3 / 3869 < 2
    assert found.accuracy.on_tumor_share >= 0.8
    assert not found.message


@pytest.mark.parametrize("name", REAL)
def test_a_real_study_with_its_tumor_painted_out_is_withheld_or_fails(shared, name):
    assert trial(painted_out(real_case(shared / "data", name))).message


def test_a_tumor_on_the_other_side_does_not_compete_with_the_one_on_the_named_side():
    segmenter, accuracies = load_segmenter(SegmentationSettings()), []
    phantom = varied_phantom(np.random.default_rng([99, 0]), voxel_mm=2.4, lesions=2, hard=True)
    study = phantom.study
    for side in "left", "right":
        columns = on_side(study, side)
        tumor = mask_voxels(phantom.mask, study) & columns
        alone, beside_the_other = (segmenter.detect(study, None, named)[tumor].max() for named in (columns, None))
        assert alone == beside_the_other > 0
        found = segment_study(study, segmenter, SegmentationSettings(), side=side)
        accuracies.append(measure_accuracy(mask_voxels(found.mask, study), tumor, study.grid.spacing))
    assert all(accuracy.took_tumor for accuracy in accuracies)
    assert np.mean([accuracy.dice for accuracy in accuracies]) > 0.7
