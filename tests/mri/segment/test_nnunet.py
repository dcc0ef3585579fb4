import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.support.dicom import export, slices
from tests.support.mri import read
from tests.support.segmenters import SAGITTAL, MakesFolder, images_of, in_file_order, study_of, write_nnunet
from vbiopsy.core.errors import InputError
from vbiopsy.mri.segment.folders import segmenter_digest
from vbiopsy.mri.segment.nnunet import resample
from vbiopsy.mri.segment.nnunet_plans import Resampling
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study

pytestmark = pytest.mark.usefixtures("no_gradients")
BATCH = torch.randn(1, 1, 8, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


def load(folder, **settings):
    return load_segmenter(SegmentationSettings(segmenter=str(folder), **settings))


def expected_confidence(network, volume):
    scored = torch.tensor((volume - volume.mean()) / volume.std(), dtype=torch.float32)
    probability = network(scored[None, None]).softmax(dim=1)[0, 1].numpy()
    assert 0.02 < (probability > 0.5).mean() < 0.98
    return probability * (probability > 0.5)


@pytest.mark.parametrize("old_layout", [False, True])
def test_logits_are_the_mean_of_the_original_folds(tmp_path, old_layout):
    originals = write_nnunet(tmp_path, folds=2, old_layout=old_layout)
    expected = (originals[0](BATCH) + originals[1](BATCH)) / 2
    assert expected.std() > 0.1
    assert (load(tmp_path).logits(BATCH) - expected).abs().max() < 1e-4


def test_mirroring_makes_the_answer_follow_a_mirrored_image(tmp_path):
    write_nnunet(tmp_path)
    plain, mirrored = load(tmp_path), load(tmp_path, nnunet_mirroring=True)
    assert torch.allclose(mirrored.logits(BATCH.flip(3)).flip(3), mirrored.logits(BATCH), atol=1e-4)
    assert not torch.allclose(plain.logits(BATCH.flip(3)).flip(3), plain.logits(BATCH), atol=1e-2)


def test_first_post_phase_is_cropped_scored_and_fed_in_the_files_own_axes(tmp_path):
    [original] = write_nnunet(tmp_path, plans={"transpose_forward": [2, 0, 1]})
    phases = np.pad(np.random.default_rng(0).uniform(1, 9, (3, 16, 16, 8)), [(0, 0), (1, 2), (3, 0), (0, 1)])
    images = images_of(phases, spacing=(2, 1, 1), direction=SAGITTAL)
    study, core = replace(Study.from_images(images), post_index=2), np.s_[1:-2, 3:, :-1]
    expected = np.zeros(phases.shape[1:])
    expected[core] = expected_confidence(original, phases[1][core].transpose(2, 0, 1)).transpose(1, 2, 0)
    found = in_file_order(load(tmp_path).detect(study, None), study, images[0])
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_sagittal_dicom_reaches_the_network_slice_by_slice_as_mama_mias_files_do(tmp_path):
    [original] = write_nnunet(tmp_path / "model")
    phases = np.random.default_rng(0).integers(1, 900, (2, 8, 16, 16))
    rows_down_columns_back = (0, 0, -1, 1, 0, 0, 0, -1, 0)
    images = images_of(phases, spacing=(1, 1, 2), direction=rows_down_columns_back)
    study = read(dce=export(tmp_path / "dicom", *(slices(image, number) for number, image in enumerate(images, 1))))
    found = in_file_order(load(tmp_path / "model").detect(study, None), study, images[0])
    np.testing.assert_allclose(found, expected_confidence(original, phases[1]), atol=1e-4)


def test_a_reorienting_reader_gets_ras(tmp_path):
    [original] = write_nnunet(tmp_path, plans={"image_reader_writer": "NibabelIOWithReorient"})
    phases = np.random.default_rng(0).uniform(1, 9, (2, 8, 16, 16))
    expected = expected_confidence(original, phases[1, :, ::-1, ::-1])[:, ::-1, ::-1]
    np.testing.assert_allclose(load(tmp_path).detect(study_of(phases, spacing=(1, 1, 2)), None), expected, atol=1e-4)


def test_a_box_limits_where_windows_are_run(tmp_path):
    write_nnunet(tmp_path)
    study = study_of(np.random.default_rng(0).uniform(1, 9, (2, 12, 60, 60)), spacing=(0.8, 0.8, 3))
    box = np.zeros(study.grid.shape, bool)
    box[4:7, 40:52, 5:15] = True
    segmenter, windows = load(tmp_path), []
    segmenter.folds[0].register_forward_hook(lambda *_: windows.append(1))
    found = segmenter.detect(study, box)
    assert found[box].any()
    assert not found[~box].any()
    assert len(windows) <= 8


def test_thick_slices_are_repeated_and_thin_ones_interpolated():
    steps = np.arange(4.0)[None, :, None, None] * np.ones((1, 4, 6, 6))
    thick, thin = (
        resample(steps, np.array([8, 6, 6]), np.array([mm, 1, 1]), np.array([mm / 2, 1, 1]), Resampling(order=1))
        for mm in (4, 2)
    )
    assert thick[0, :, 0, 0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert thin[0, :4, 0, 0].tolist() == [0, 0.25, 0.75, 1.25]


def test_pickled_code_is_refused_and_not_run(tmp_path):
    write_nnunet(tmp_path, extra={"logging": MakesFolder(tmp_path / "ran")})
    with pytest.raises(InputError, match=r"pickled code .*makedirs"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept_bytes", [0, 10, 5000])
def test_a_checkpoint_cut_short_is_named(tmp_path, kept_bytes):
    write_nnunet(tmp_path)
    path = tmp_path / "fold_0/checkpoint_final.pth"
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=r"checkpoint_final\.pth is damaged"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"UNet_class_name": "ResidualEncoderUNet"}, "ResidualEncoderUNet"),
        ({"patch_size": [16, 16]}, "patch_size"),
        ({"previous_stage": "3d_lowres"}, "previous_stage"),
        ({"normalization_schemes": ["CTNormalization"]}, "CTNormalization"),
        ({"UNet_base_num_features": 10**5, "unet_max_num_features": 10**5}, "does not fit"),
    ],
)
def test_plans_that_cannot_be_reproduced_are_refused(tmp_path, change, named):
    write_nnunet(tmp_path, old_layout=True, configuration=change)
    with pytest.raises(InputError, match=named):
        load(tmp_path)


@pytest.mark.parametrize(
    ("names", "channels"),
    [
        (["fat-suppressed T1"], ("post1",)),
        (["Pre-contrast", "post_contrast_1", "T1 post2", "subtraction"], ("pre", "post1", "post2", "sub")),
    ],
)
def test_channels_are_read_from_their_names(tmp_path, names, channels):
    write_nnunet(tmp_path, channels=names)
    assert load(tmp_path).channels == channels


def test_unclear_channels_must_be_stated(tmp_path):
    write_nnunet(tmp_path, channels=["a", "b"])
    with pytest.raises(InputError, match=r"set segmentation\.channels"):
        load(tmp_path)
    with pytest.raises(InputError, match="needs post2, and the study has 2 phases"):
        load(tmp_path, channels=["pre", "post2"]).detect(study_of(np.ones((2, 8, 8, 8))), None)


def test_the_tumor_is_found_among_several_labels(tmp_path):
    write_nnunet(tmp_path)
    dataset = {"channel_names": {"0": "T1"}, "labels": {"background": 0, "breast": [1, 2], "Tumour": 2}}
    (tmp_path / "dataset.json").write_text(json.dumps(dataset))
    segmenter = load(tmp_path)
    assert (segmenter.tumor, segmenter.exclusive) == (1, False)


def test_an_unfinished_fold_is_not_silently_dropped(tmp_path):
    write_nnunet(tmp_path)
    (tmp_path / "fold_1").mkdir()
    with pytest.raises(InputError, match=r"lacks .*fold_1"):
        load(tmp_path)


def test_the_digest_follows_weights_and_settings_but_not_the_place(tmp_path):
    def digest(name, **settings):
        return segmenter_digest(SegmentationSettings(segmenter=str(tmp_path / name), **settings))

    write_nnunet(tmp_path / "Dataset1/trainer__plans__3d_fullres")
    write_nnunet(tmp_path / "two", folds=2)
    assert digest("Dataset1") == digest("Dataset1/trainer__plans__3d_fullres")
    assert len({digest("Dataset1"), digest("two"), digest("two", satellite_mm=3)}) == 3
    with pytest.raises(InputError, match="was not found; use bundled, ftv"):
        digest("absent")
