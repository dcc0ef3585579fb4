"""Mistakes in the phases or the mask raise a doubt, and sound studies raise none."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.mri import read
from tests.support.review import GRID, OTHER_LESION, TUMOR, ball
from vbiopsy.mri.doubts import examine
from vbiopsy.mri.mask_doubts import mask_doubts
from vbiopsy.mri.masks import mask_voxels, read_mask
from vbiopsy.mri.phase_doubts import phase_doubts
from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri import simulate_study, simulate_varied_study

REAL = {
    "duke": ("breast-dce-duke-153/nifti", "tumour_box"),
    "nact-06": ("breast-dce-nact-pilot/nifti/UCSF-BR-06", "ftv_mask"),
    "nact-08": ("breast-dce-nact-pilot/nifti/UCSF-BR-08", "ftv_mask"),
}


def subtraction(pre, post):
    return np.clip(post - pre, 0, None)


MISTAKEN_POST = {
    "gain 0.8": (lambda pre, post: 0.8 * post, "gain"),
    "gain 0.85": (lambda pre, post: 0.85 * post, "gain"),
    "gain 1.15": (lambda pre, post: 1.15 * post, "gain"),
    "gain 1.3": (lambda pre, post: 1.3 * post, "gain"),
    "gain 10": (lambda pre, post: 10 * post, "gain"),
    "subtraction": (lambda pre, post: post - pre, "subtraction"),
    "rescaled subtraction": (lambda pre, post: subtraction(pre, post) * post.max() / (post - pre).max(), "subtraction"),
    "mirrored": (lambda pre, post: post[:, :, ::-1], "fits pre better when mirrored left to right"),
    "no contrast": (lambda pre, post: pre * np.random.default_rng(0).normal(1, 0.03, pre.shape), "enhances by only"),
}


@pytest.fixture(scope="module", params=["simulated", *REAL])
def sound(request):
    if request.param == "simulated":
        study, mask = simulate_study(np.random.default_rng(2))
    else:
        folder, mask_name = REAL[request.param]
        folder = request.getfixturevalue("shared") / "data" / folder
        study = read(phases=tuple(folder / f"{name}.nii.gz" for name in ("pre", "post1", "post2")))
        mask = read_mask(folder / f"{mask_name}.nii.gz", study)
    return study, mask_voxels(mask, study)


def doubts(study, tumor):
    return examine(study, tumor, own=True).doubts


@pytest.mark.parametrize("post_index", [1, 2])
def test_a_sound_study_raises_no_doubt(sound, post_index):
    study, tumor = sound
    for own in True, False:
        assert examine(replace(study, post_index=post_index), tumor, own=own).doubts == ()


@pytest.mark.parametrize("mistake", MISTAKEN_POST)
def test_a_mistaken_post_phase_is_doubted(sound, mistake):
    study, tumor = sound
    change, words = MISTAKEN_POST[mistake]
    pre, post = (voxels.astype(np.float32) for voxels in study.voxels[:2])
    assert words in doubts(replace(study, voxels=(pre, change(pre, post))), tumor)[0]


def test_a_mirrored_mask_is_doubted(sound):
    study, tumor = sound
    assert any("enhance" in doubt for doubt in doubts(study, tumor[:, :, ::-1]))


def test_a_mirrored_mask_that_still_enhances_is_named_as_mirrored():
    study, mask = simulate_study(np.random.default_rng(2))
    pre, post = study.voxels[:2]
    enhancing_everywhere = replace(study, voxels=(pre, post + 0.4 * pre))
    found = mask_doubts(enhancing_everywhere, mask_voxels(mask, study)[:, :, ::-1], own=True)
    assert found == ["the mask fits the enhancement better when mirrored left to right"]


def test_another_patients_post_phase_is_doubted():
    (study, mask), (other, _) = (simulate_study(np.random.default_rng(seed)) for seed in (2, 3))
    assert phase_doubts(replace(study, voxels=(study.voxels[0], other.voxels[1])), mask_voxels(mask, study))


@pytest.mark.parametrize("seed", range(1000, 1009))
def test_simulated_studies_raise_no_doubt(seed):
    rng = np.random.default_rng(seed)
    for study, mask in simulate_varied_study(rng, voxel_mm=2.5, hard=seed % 4 == 0), simulate_study(rng, tiny=True):
        tumor = mask_voxels(mask, study)
        assert doubts(study, tumor) == ()


def phantom(lesions, percent=120):
    rng = np.random.default_rng(0)
    phases = [100 + gained * lesions + rng.normal(0, 2, GRID.shape) for gained in (0, percent)]
    return Study.from_images([GRID.image(phase) for phase in phases])


def test_a_mask_flipped_head_to_foot_is_doubted_though_it_still_covers_most_of_the_tumor():
    tumor = ball((13.5, 16, 18), 8)
    flipped = tumor[::-1]
    assert (flipped & tumor).sum() / tumor.sum() > 0.8
    assert doubts(phantom(tumor), flipped) == ("the mask fits the enhancement better when mirrored head to foot",)
    assert doubts(phantom(tumor), tumor) == ()


def test_a_weak_tumor_is_noted_in_a_users_mask_and_doubted_in_the_segmenters():
    treated = phantom(TUMOR, percent=22)
    own = examine(treated, TUMOR, own=True)
    assert (own.doubts, own.notes) == ((), ("the mask enhances weakly, by 22%",))
    assert examine(treated, TUMOR).doubts == ("the mask enhances by only 22%",)


def test_a_mask_of_the_whole_breast_is_doubted_whoever_drew_it():
    breast = ball((15, 20, 30), 16)
    assert doubts(phantom(breast, percent=22), breast) == ("the mask enhances by only 22%",)


@pytest.mark.parametrize(
    ("tumor", "notes"),
    [
        (TUMOR | OTHER_LESION, ("32% of the mask lies in parts over 20 mm from the largest",)),
        (TUMOR | ball((12, 16, 28), 2), ()),
        (ball((1, 16, 18), 4), ("the mask touches the edge of the image",)),
        (ball((12.5, 16.5, 18), 0.8), ("the mask is too small for texture",)),
    ],
)
def test_distant_parts_the_edge_and_a_small_size_withhold_nobody(tumor, notes):
    for own in True, False:
        found = examine(phantom(tumor), tumor, own=own)
        assert (found.doubts, found.notes) == ((), notes)


def test_crops_without_air_are_not_doubted_for_their_enhancing_fat():
    for seed in range(20):
        study, mask = simulate_study(np.random.default_rng([4, seed]), tiny=True)
        assert phase_doubts(study, mask_voxels(mask, study)) == []
