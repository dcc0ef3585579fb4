import json
import math

import numpy as np
import pytest

from tests.support.mri import read
from tests.support.review import GRID, ball
from vbiopsy.mri.kinetic_phases import choose_kinetic_phases
from vbiopsy.mri.kinetics import kinetic_features
from vbiopsy.mri.masks import mask_voxels, read_mask
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.study import Study

# Four kinds of voxel, 100 before contrast: how many, and their early and late signal.
KINDS = {"washout": (40, 300, 240), "plateau": (30, 200, 210), "persistent": (20, 160, 220), "weak": (10, 120, 160)}
TUMOR = np.zeros(GRID.shape, bool)
TUMOR[13:17, 22:27, 28:33] = True
LATE_FEATURES = {
    "LateEnhancement", "PeakEnhancement", "Washout", "SignalEnhancementRatio", "PersistentShare", "PlateauShare",
    "WashoutShare", "FunctionalVolumeSer",
}  # fmt: skip


def phantom(lateness=(0, 1), times=None, fat=30, parenchyma_percent=25, post_index=1):
    """A fatty breast with skin, a gland and a bright heart behind it. `lateness` runs from early to late signal."""
    breast = np.zeros(GRID.shape, bool)
    breast[2:-2, 3:, 4:-4] = True
    inner = np.zeros(GRID.shape, bool)
    inner[3:-3, 4:, 5:-5] = True
    gland = ball((15, 14, 36), 7)
    heart = np.indices(GRID.shape)[1] > 28
    pre = np.select([gland | TUMOR | heart, inner, breast], [100, fat, 160], 3).astype(np.float32)
    background = pre * np.select([gland, heart, breast & ~inner], [1 + parenchyma_percent / 100, 3, 1.8], 1)
    counts, early, late = np.array(list(KINDS.values())).T
    phases = [pre]
    for share in lateness:
        phases.append(background.astype(np.float32))
        phases[-1][TUMOR] = np.repeat(early + share * (late - early), counts)
    return Study(tuple(phases), GRID, post_index, times and (0, *times))


def measured(study, tumor=TUMOR):
    phases = choose_kinetic_phases(study, tumor, MriSettings())
    found = kinetic_features(study, tumor, phases)
    return {name.removeprefix("kinetic_"): value for name, value in found.items()}, phases.note


def empty(features):
    return {name for name, value in features.items() if math.isnan(value)}


def test_every_feature_has_the_value_worked_out_by_hand():
    """The mean signal is 100, 224 and 219. A voxel holds 8 mm³."""
    assert measured(phantom())[0] == pytest.approx(
        {
            "EarlyEnhancement": 124,
            "LateEnhancement": 119,
            "PeakEnhancement": 124,
            "Washout": 100 * 5 / 224,
            "SignalEnhancementRatio": 124 / 119,
            "PersistentShare": 20 / 90,
            "PlateauShare": 30 / 90,
            "WashoutShare": 40 / 90,
            "FunctionalVolume": 70 * 8,
            "FunctionalVolumeSer": 70 * 8,  # the plateau's ratio is 100 / 110
            "BackgroundEnhancement": 25,
        }
    )


def test_a_plateau_that_rises_a_little_more_leaves_the_volume_with_a_ratio_over_nine_tenths():
    assert measured(phantom(lateness=(0, 1.5)))[0]["FunctionalVolumeSer"] == 40 * 8


def test_the_peak_may_lie_between_the_early_and_the_late_phase():
    assert measured(phantom(lateness=(0, -2, 1)))[0]["PeakEnhancement"] == pytest.approx(134)


def test_protocols_with_other_phases_give_the_same_values_where_their_times_are_known():
    longer = phantom(lateness=(0.5, 0, 0.5, 1, 2), times=(40, 130, 280, 440, 700), post_index=2)
    features, note = measured(longer)
    assert features == pytest.approx(measured(phantom(times=(120, 450)))[0])
    assert note == "late kinetics are from post4, at 440 s"


@pytest.mark.parametrize(
    ("lateness", "times", "reason"),
    [((0,), None, "no phase follows post1"), ((0, 1), (90, 180), "near 450 s"), ((0, 1), (90, 1200), "near 450 s")],
)
def test_without_a_late_phase_its_features_are_empty_and_the_note_says_why(lateness, times, reason):
    features, note = measured(phantom(lateness, times))
    assert empty(features) == LATE_FEATURES
    assert features["EarlyEnhancement"] == pytest.approx(124)
    assert reason in note


def test_without_an_early_phase_all_are_empty():
    features, note = measured(phantom(times=(300, 500)))
    assert empty(features) == set(features)
    assert "near 120 s" in note


def test_a_late_phase_with_another_gain_is_not_used():
    study = phantom()
    study.voxels[2][...] *= 1.3
    features, note = measured(study)
    assert empty(features) == LATE_FEATURES
    assert "gain" in note


@pytest.mark.parametrize("fat", [30, 250])
@pytest.mark.parametrize("percent", [5, 60])
def test_background_enhancement_is_the_glands_with_and_without_fat_suppression(fat, percent):
    features, _ = measured(phantom(fat=fat, parenchyma_percent=percent))
    assert features["BackgroundEnhancement"] == pytest.approx(percent, abs=0.01)


def test_a_crop_with_no_parenchyma_in_view_has_no_background_enhancement():
    window = np.s_[11:19, 20:29, 26:35]
    cropped = Study(tuple(phase[window] for phase in phantom().voxels), GRID.crop(window))
    assert empty(measured(cropped, TUMOR[window])[0]) == {"BackgroundEnhancement"}


def test_functional_volumes_are_ucsfs(shared):
    folder = shared / "data/breast-dce-nact-pilot/nifti/UCSF-BR-06"
    study = read(phases=tuple(folder / f"{name}.nii.gz" for name in ("pre", "post1", "post2")), times="177 531")
    features, _ = measured(study, mask_voxels(read_mask(folder / "ftv_mask.nii.gz", study), study))
    enhancing, fast = json.loads((folder / "ucsf_reference.json").read_text())["ucsf_ftv"]
    assert features["FunctionalVolume"] == pytest.approx(1000 * enhancing["cc"], rel=1e-5)
    assert features["FunctionalVolumeSer"] == pytest.approx(1000 * fast["cc"], rel=0.003)
