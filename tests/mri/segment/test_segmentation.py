import json

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from monai.metrics import compute_hausdorff_distance

from tests.support.segmenters import Finds, marked, study_of
from vbiopsy.core.errors import InputError
from vbiopsy.mri.segment.accuracy import measure_accuracy
from vbiopsy.mri.segment.resampling import resize
from vbiopsy.mri.segment.segmentation import segment_study
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study

RIGHT, SATELLITE, LEFT = np.s_[5:15, 10:20, 20:30], np.s_[8:12, 10:14, 33:37], np.s_[5:13, 10:18, 110:118]
FTV = SegmentationSettings(segmenter="ftv")


def segment(confidence, *, origin_x=-150, uptake=100, box=None, side=None, **settings):
    pre = np.full(confidence.shape, 100)
    study = study_of([pre, pre + uptake * (confidence > 0)], spacing=(2, 2, 2), origin=(origin_x, 0, 0))
    box = None if box is None else study.grid.image(box.astype(np.uint8))
    found = segment_study(study, Finds(confidence), SegmentationSettings(**settings), box, side)
    return sitk.GetArrayFromImage(found.mask), found


def test_the_largest_lesion_and_its_satellites_are_kept_and_the_rest_reported():
    mask, found = segment(marked(RIGHT, SATELLITE, LEFT, np.s_[0, 0, 70]))
    assert np.array_equal(mask, marked(RIGHT, SATELLITE))
    assert [(other.volume_mm3, other.center_mm) for other in found.other_lesions] == [(4096, (77, 27, 17))]
    assert found.notes == ("another lesion was left out: 4,096 mm³ at x 77, y 27, z 17 mm (LPS)",)
    assert np.array_equal(sitk.GetArrayFromImage(found.lesion_map), marked(RIGHT, SATELLITE) + 2 * marked(LEFT))
    assert found.doubts == ("another lesion could be the tumor",)
    assert np.array_equal(segment(marked(RIGHT, SATELLITE), satellite_mm=7)[0], marked(RIGHT))


def test_one_sure_voxel_does_not_carry_a_lesion():
    spiked = 0.6 * marked(RIGHT) + 0.4 * marked(np.s_[8, 12, 22])
    assert np.array_equal(segment(spiked + 0.9 * marked(LEFT))[0], marked(LEFT))


def test_a_small_second_focus_raises_a_doubt_only_beside_a_tumor_that_is_not_sure():
    focus = marked(np.s_[5:9, 10:14, 110:114])
    assert segment(marked(RIGHT) + focus)[1].doubts == ()
    assert segment(0.97 * (marked(RIGHT) + focus))[1].doubts == ("another lesion could be the tumor",)


def test_a_sure_second_focus_raises_a_doubt_beside_a_mask_with_a_soft_outline():
    soft = np.maximum(0.75 * marked(RIGHT), marked(np.s_[8:12, 13:17, 23:27]))
    focus = marked(np.s_[5:9, 10:14, 110:114])
    assert segment(soft + focus)[1].doubts == ("another lesion could be the tumor",)
    assert segment(soft + 0.9 * focus)[1].doubts == ()
    assert segment(0.72 * marked(RIGHT) + marked(SATELLITE) + focus)[1].doubts == ("another lesion could be the tumor",)


def test_a_sure_core_in_an_unsure_lesion_raises_a_doubt_about_the_outline():
    core = marked(np.s_[8:12, 13:17, 23:27])
    assert segment(np.maximum(0.8 * marked(RIGHT), core))[1].doubts == ()
    assert segment(np.maximum(0.6 * marked(RIGHT), core))[1].doubts == ("the segmenter is unsure of its outline",)


def test_an_unsure_satellite_that_is_most_of_the_mask_raises_that_doubt_too():
    mask, found = segment(0.6 * marked(RIGHT) + marked(SATELLITE))
    assert np.array_equal(mask, marked(RIGHT, SATELLITE))
    assert found.doubts == ("the segmenter is unsure of its outline",)


@pytest.mark.parametrize(("width", "post_phases", "doubted"), [(20, 1, True), (20, 2, False), (10, 1, False)])
def test_a_wide_soft_mask_could_be_parenchyma_where_no_later_phase_shows_its_curve(width, post_phases, doubted):
    lesion = marked(np.s_[5:15, 10:20, 20 : 20 + width])
    study = study_of([100 + marked(), *[100 + 100 * lesion] * post_phases], spacing=(2, 2, 2))
    soft = np.maximum(0.75 * lesion, marked(np.s_[8:12, 13:17, 23:27]))
    assert bool(segment_study(study, Finds(soft), SegmentationSettings()).doubts) == doubted


@pytest.mark.parametrize(
    ("tumor", "other", "confidence", "doubted"),
    [(RIGHT, LEFT, 0.8, False), (RIGHT, LEFT, 0.95, True), (LEFT, RIGHT, 0.8, True)],
)
def test_an_unsure_lesion_is_a_rival_only_if_it_is_the_larger(tumor, other, confidence, doubted):
    mask, found = segment(marked(tumor) + confidence * marked(other))
    assert np.array_equal(mask, marked(tumor))
    assert bool(found.doubts) == doubted


@pytest.mark.parametrize(
    ("side", "late", "around", "boxed", "doubted"),
    [
        pytest.param(4, 120, 45, False, True, id="small and washing out, in suppressed fat"),
        pytest.param(4, 120, 250, False, True, id="in bright fat"),
        pytest.param(4, 120, 90, False, False, id="in parenchyma"),
        pytest.param(4, 190, 45, False, False, id="on a plateau"),
        pytest.param(6, 120, 45, False, False, id="over 1 mL"),
        pytest.param(4, 120, 45, True, False, id="in the user's box"),
    ],
)
def test_a_mask_that_could_be_a_lymph_node_is_doubted(side, late, around, boxed, doubted):
    mass = marked(np.s_[5 : 5 + side, 10 : 10 + side, 20 : 20 + side])
    pre = np.where(mass, 100, around)
    study = study_of([pre, pre + 200 * mass, pre + late * mass], spacing=(2, 2, 2))
    box = study.grid.image(marked(RIGHT).astype(np.uint8)) if boxed else None
    doubts = segment_study(study, Finds(mass), SegmentationSettings(), box).doubts
    assert ["lymph node" in doubt for doubt in doubts] == ([True] if doubted else [])


def test_a_box_that_holds_only_a_faint_guess_is_told_of_the_lesion_elsewhere():
    study = study_of([100 + marked(), 100 + 100 * marked(RIGHT, LEFT)], spacing=(2, 2, 2))
    arguments = SegmentationSettings(), study.grid.image(marked(LEFT).astype(np.uint8))
    with pytest.raises(InputError, match="there is a lesion elsewhere"):
        segment_study(study, Finds(marked(RIGHT) + 0.01 * marked(LEFT)), *arguments)
    for confidence, told in (0.2, True), (0.92, True), (0.99, False):
        doubts = segment_study(study, Finds(marked(RIGHT) + confidence * marked(LEFT)), *arguments).doubts
        assert any("surer lesion" in doubt for doubt in doubts) == told


def test_a_mask_of_a_small_part_of_what_enhances_is_doubted():
    study = study_of([100 + marked(), 100 + 100 * marked(RIGHT)], spacing=(2, 2, 2))
    for width, doubted in (3, True), (8, False):
        part = marked(np.s_[5:15, 10:20, 20 : 20 + width])
        doubts = segment_study(study, Finds(part), SegmentationSettings()).doubts
        assert any("may be larger" in doubt for doubt in doubts) == doubted


@pytest.mark.parametrize(("late_beside", "doubted"), [(90, True), (150, False)])
def test_parenchyma_that_enhances_as_much_but_goes_on_rising_is_no_part_of_the_tumor(late_beside, doubted):
    part = marked(np.s_[5:15, 10:20, 20:23])
    late = np.where(part, 90, late_beside) * marked(RIGHT)
    study = study_of([100 + marked(), 100 + 100 * marked(RIGHT), 100 + late], spacing=(2, 2, 2))
    assert bool(segment_study(study, Finds(part), SegmentationSettings()).doubts) == doubted


@pytest.mark.parametrize(("beside", "post_phases", "doubted"), [(82, 2, True), (82, 1, False), (100, 1, True)])
def test_without_a_later_phase_tissue_beside_the_mask_must_enhance_more_alike(beside, post_phases, doubted):
    part = marked(np.s_[3:17, 8:22, 20:24])
    post = 100 + np.where(part, 100, beside) * marked(np.s_[3:17, 8:22, 15:29])
    study = study_of([100 + marked(), *[post] * post_phases], spacing=(2, 2, 2))
    assert bool(segment_study(study, Finds(part), SegmentationSettings()).doubts) == doubted


def test_a_convincing_lesion_wins_over_a_larger_faint_one():
    assert np.array_equal(segment(0.55 * marked(RIGHT) + marked(LEFT))[0], marked(LEFT))
    assert "unsure" in segment(0.55 * marked(RIGHT))[1].doubts[0]


@pytest.mark.parametrize("origin_x", [-150, 0, -300])
@pytest.mark.parametrize(("side", "lesion"), [("left", LEFT), ("right", RIGHT)])
def test_side_picks_the_breast_even_if_the_origin_is_lost(origin_x, side, lesion):
    assert np.array_equal(segment(marked(RIGHT, LEFT), origin_x=origin_x, side=side)[0], marked(lesion))


def test_a_study_of_one_breast_is_not_cut_in_half():
    confidence = marked(RIGHT, shape=(20, 40, 70))
    for origin_x in (20, -70):
        assert np.array_equal(segment(confidence, origin_x=origin_x, side="left")[0], confidence)
    with pytest.raises(InputError, match="`side` is right, but the study shows one breast"):
        segment(confidence, origin_x=20, side="right")


def test_a_box_picks_the_lesion_and_says_if_it_cuts_it():
    mask, found = segment(marked(RIGHT, LEFT), box=marked(np.s_[:, :, 100:]))
    assert np.array_equal(mask, marked(LEFT))
    assert found.doubts == ()
    mask, found = segment(marked(RIGHT, LEFT), box=marked(np.s_[:, :, 114:]))
    assert mask.sum() == 8 * 8 * 4
    assert found.doubts == ("the box cuts off much of it",)


@pytest.mark.parametrize(
    ("confidence", "options", "reason"),
    [
        (marked(), {}, "no tumor was found; check the order"),
        (marked(np.s_[3, 3, 3]), {}, "no tumor was found"),
        (marked(RIGHT), {"side": "left"}, "on the left, though there is a lesion elsewhere"),
        (marked(RIGHT), {"box": marked(LEFT)}, "in the box, though"),
        (marked(RIGHT), {"uptake": 3}, "enhances by 3% at most"),
        (marked(np.s_[3:6, 3:6, :]), {}, "spans 300 mm"),
        (np.ones((60, 60, 60), np.float32), {}, "fills 1,728 mL"),
    ],
)
def test_an_empty_or_implausible_mask_fails_with_the_reason(confidence, options, reason):
    with pytest.raises(InputError, match=reason):
        segment(confidence, **options)


def test_functional_tumor_volume_applies_its_three_rules():
    weak, dark, thread, outside = np.s_[:4, :4, :4], np.s_[:4, :4, 50:54], np.s_[2, 30, 40:90], np.s_[:4, :4, 140:144]
    pre = 100 - 60 * marked(dark)
    study = study_of([pre, pre + 70 * marked(RIGHT, LEFT, dark, thread, outside) + 69 * marked(weak)])
    box = study.grid.image(marked(np.s_[:, :, :130]))
    found = segment_study(study, load_segmenter(FTV), FTV, box)
    assert np.array_equal(sitk.GetArrayFromImage(found.mask), marked(RIGHT, LEFT))
    with pytest.raises(InputError, match="only inside a box"):
        segment_study(study, load_segmenter(FTV), FTV)


def test_functional_tumor_volume_matches_ucsfs_own(shared):
    folder = shared / "data/breast-dce-nact-pilot/nifti/UCSF-BR-06"
    images = [sitk.ReadImage(folder / f"{name}.nii.gz") for name in ("pre", "post1")]
    reference = json.loads((folder / "ucsf_reference.json").read_text())
    spans = zip(reference["voi_start_xyz"][::-1], reference["voi_end_xyz"][::-1], strict=True)
    box = sitk.GetImageFromArray(marked(tuple(slice(a, b + 1) for a, b in spans), shape=images[0].GetSize()[::-1]))
    box.CopyInformation(images[0])
    found = segment_study(Study.from_images(images), load_segmenter(FTV), FTV, box)
    assert sitk.GetArrayViewFromImage(found.mask).sum() == pytest.approx(reference["ucsf_ftv"][0]["voxels"], rel=0.001)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_dice_and_hd95_agree_with_monai():
    found, truth = marked(RIGHT, SATELLITE) > 0, marked(np.s_[5:15, 12:22, 20:30]) > 0
    accuracy = measure_accuracy(found, truth, np.array([2.0, 1.0, 0.7]))
    pair = (torch.from_numpy(mask)[None, None] for mask in (found, truth))
    assert accuracy.hd95_mm == pytest.approx(
        compute_hausdorff_distance(*pair, percentile=95, spacing=[2.0, 1.0, 0.7]).item(),
        rel=1e-5,  # MONAI takes the percentile in float32
    )
    assert accuracy.dice == pytest.approx(2 * 800 / 2064)
    assert accuracy.took_tumor
    assert not measure_accuracy(marked(RIGHT, LEFT) > 0, marked(LEFT) > 0, np.ones(3)).took_tumor


def test_resizing_averages_down_and_interpolates_up():
    volume = np.random.default_rng(0).random((6, 8, 9), np.float32)
    np.testing.assert_allclose(resize(volume, (3, 2, 3)), volume.reshape(3, 2, 2, 4, 3, 3).mean((1, 3, 5)), atol=1e-6)
    larger = torch.nn.functional.interpolate(torch.from_numpy(volume)[None, None], (13, 20, 9), mode="trilinear")
    np.testing.assert_allclose(resize(volume, (13, 20, 9)), larger[0, 0], atol=1e-5)
    window = slice(0, 4), slice(7, 12), slice(5, 9)
    np.testing.assert_allclose(resize(volume, (13, 20, 9), window), larger[0, 0][window], atol=1e-5)
