import numpy as np
import pandas as pd
import pytest
from skimage import exposure

from tests.support.cli import vbiopsy
from vbiopsy import InputError, prepare_cores
from vbiopsy.apps.classifiers.results import training_cases
from vbiopsy.histology.cores import color_histograms, match_histograms, patch_corners, tissue_mask
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.inputs.labelled_tiles import read_labelled_tiles


def core(color=(200, 120, 170), radius=50, glass=(238, 236, 240), side=128, seed=0):
    disc = np.hypot(*(np.indices((side, side)) - side / 2)) < radius
    noise = np.random.default_rng(seed).normal(size=(side, side, 3))
    return np.where(disc[..., None], color + 10 * noise, glass + noise).clip(0, 255).astype(np.uint8), disc


@pytest.mark.parametrize("glass", [(238, 236, 240), (200, 195, 185), (0, 0, 0)])
def test_tissue_is_told_from_clear_tinted_or_black_surroundings(glass):
    image, disc = core(glass=glass)
    assert (tissue_mask(image) == disc).mean() > 0.995


@pytest.mark.parametrize("green", [175, 180])
def test_a_pale_core_is_tissue_beside_a_few_strongly_stained_fibers(green):
    image, disc = core(color=(200, green, 197), radius=58)
    image[62, 40:80] = 210, 90, 150
    assert tissue_mask(image)[disc].mean() > 0.9


def test_an_image_of_one_kind_is_not_split_in_two():
    pale_and_dark, _ = core(color=(110, 50, 160), glass=(225, 185, 210))
    pale_and_dark[:2, :2] = 255
    assert tissue_mask(pale_and_dark).mean() > 0.999
    assert not tissue_mask(core(radius=0)[0]).any()


def test_matching_agrees_with_scikit_image_on_the_tissue_and_leaves_the_glass():
    (image, disc), (reference, reference_disc) = core(), core((150, 90, 190), radius=25)
    matched = match_histograms(image, disc, color_histograms(reference, reference_disc))
    expected = exposure.match_histograms(image[disc], reference[reference_disc], channel_axis=1)
    assert np.abs(matched[disc] - expected.astype(float)).mean() < 1
    assert (matched[~disc] == image[~disc]).all()


def test_patches_overlap_by_half_and_are_half_tissue():
    tissue = np.zeros((8, 20), bool)
    tissue[:, :12] = True
    assert patch_corners(tissue, 8, 0.5, 0.5) == [(0, 0), (4, 0), (8, 0)]


def test_cores_become_patches_that_training_pools_by_core(tmp_path):
    of_another = core((190, 130, 200), seed=1)[0]  # with the same grain, its matched patches would be copies
    names = {"a1": core()[0], "a2": core((150, 60, 140))[0], "b1": of_another, "b2": core(radius=0)[0]}
    for name, image in names.items():
        write_tile(tmp_path / f"cores/{name}.png", image, synthetic=False)
    (tmp_path / "cores/labels.csv").write_text(
        "File;Case;label\na1.png;007;yes\na2.png;007;no\nb1.png;8;no\nb2.png;8;no\n"
    )
    ran = vbiopsy(
        "cores",
        tmp_path / "cores",
        "--out",
        tmp_path / "out",
        "--reference",
        tmp_path / "cores/a1.png",
        "--tile-px",
        32,
    )
    assert ran.status == 1
    assert "b2: no patch of 32 px is 50% tissue" in ran.output
    cases = training_cases(read_labelled_tiles(tmp_path / "out/patches"))
    assert (cases.unit, set(cases.units), set(cases.patients)) == ("slide", {"a1", "a2", "b1"}, {"007", "8"})
    middle = read_tile(tmp_path / "out/patches/a2/a2_48_48.png")
    assert middle.mean(axis=(0, 1)) == pytest.approx((200, 120, 170), abs=2)
    with pytest.raises(InputError, match=r"the reference .* shows no stained tissue"):
        prepare_cores(tmp_path / "cores", out=tmp_path / "out", reference=tmp_path / "cores/b2.png")


def test_cores_of_unknown_patients_are_not_passed_off_as_patients(tmp_path):
    for name in ("yes/a", "no/b"):
        write_tile(tmp_path / f"cores/{name}.png", core(color=(200, 100 + len(name), 170))[0], synthetic=False)
    patches = prepare_cores(tmp_path / "cores", out=tmp_path / "out", tile_px=64).patches
    assert set(pd.read_csv(patches / "labels.csv")["label"]) == {"yes", "no"}
    with pytest.raises(InputError, match="nothing says which tiles come from one patient"):
        training_cases(read_labelled_tiles(patches))
