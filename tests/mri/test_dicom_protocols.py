"""The protocols of TCGA-BRCA's hospitals, each as a whole study with no `series` cell."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.dicom import export
from tests.support.mri import array, assert_phases, phases_of, points_of, read
from tests.support.protocols import PROTOCOLS, datasets_of, volume
from vbiopsy.core.errors import InputError

SLICES = 8


def exported(folder, scans, n_slices=SLICES):
    return export(folder, *(datasets_of(scan, n_slices) for scan in scans))


def expected_phases(scans, breast, n_slices=SLICES):
    chosen = [scan for scan in scans if scan.dce and breast in scan.breasts]
    return [volume(scan, phase, breast, n_slices) for scan in chosen for phase in scan.phases]


def assert_holds(study, images):
    """Every voxel of the images is in the study, at the voxel nearest to its place."""
    assert len(study.voxels) == len(images)
    for phase, image in zip(phases_of(study), images, strict=True):
        nearest = np.array([phase.TransformPhysicalPointToIndex(point) for point in points_of(image).reshape(-1, 3)])
        np.testing.assert_array_equal(array(phase)[tuple(nearest.T[::-1])], array(image).ravel())


@pytest.mark.parametrize("patient", PROTOCOLS)
def test_each_protocol_is_resolved_unaided(tmp_path, patient):
    scans = PROTOCOLS[patient]
    study = read(dce=exported(tmp_path, scans))
    for breast in {breast for scan in scans if scan.dce for breast in scan.breasts}:
        assert_holds(study, expected_phases(scans, breast))


def test_series_chooses_one_breast_or_both(tmp_path):
    scans = [scan for scan in PROTOCOLS["TCGA-AO-A03V"] if scan.dce][:4]
    exported(tmp_path, scans)
    assert_phases(read(dce=tmp_path, series="103 105"), expected_phases(scans, "right"))
    both = read(dce=tmp_path, series="102+103 104+105")
    assert_holds(both, expected_phases(scans, "right"))
    assert any("they were joined" in note for note in both.notes)
    assert not both.voxels[1][:, :, both.grid.shape[2] // 2].any()


def test_a_breast_that_lacks_a_phase_is_refused(tmp_path):
    scans = [scan for scan in PROTOCOLS["TCGA-AO-A03V"] if scan.dce][:5]
    with pytest.raises(InputError, match="one breast has 3 phases and the other 2"):
        read(dce=exported(tmp_path, scans))


def test_a_breast_with_only_its_first_phase_is_not_passed_over(tmp_path):
    scans = [scan for scan in PROTOCOLS["TCGA-AO-A03V"] if scan.number in (102, 103, 104)]
    with pytest.raises(InputError, match="series 103 is of the other breast"):
        read(dce=exported(tmp_path, scans))


def test_a_gap_within_one_breast_is_slices_missing(tmp_path):
    scan = replace(PROTOCOLS["TCGA-AR-A1AN"][3], phases=(0, 1), breasts=("left",))
    kept = [dataset for index, dataset in enumerate(datasets_of(scan, 20)) if not 8 <= index % 20 < 12]
    with pytest.raises(InputError, match="slices missing"):
        read(dce=export(tmp_path, kept))
