import gzip

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from tests.support.mri import OBLIQUE, array, assert_phases, blank, like, phantom, read, save, save_phases
from vbiopsy.core.errors import InputError
from vbiopsy.mri import read as reading
from vbiopsy.mri.settings import MriSettings


@pytest.fixture(scope="module")
def images():
    return phantom(blank(rotation=OBLIQUE), phases=4)[0]


@pytest.fixture
def phases(images, tmp_path):
    return save_phases(images, tmp_path)


def rewrite(path, change):
    """Apply `change` to a .nii.gz file's header alone."""
    content = gzip.decompress(path.read_bytes())
    header = nib.Nifti1Header(content[:348])
    change(header)
    path.write_bytes(gzip.compress(header.binaryblock + content[348:], 1))


@pytest.mark.parametrize("ending", [".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd"])
@pytest.mark.parametrize("orientation", ["RAS", "PIR"])
def test_every_format_and_orientation_gives_the_same_study(images, tmp_path, ending, orientation):
    stored = [sitk.DICOMOrient(image, orientation) for image in images]
    assert_phases(read(phases=save_phases(stored, tmp_path, ending)), images)


def test_phases_saved_in_different_orientations_are_not_interpolated(images, tmp_path):
    study = read(phases=save_phases([images[0], sitk.DICOMOrient(images[1], "SAR")], tmp_path))
    assert_phases(study, images[:2])
    assert study.notes == ()


@pytest.mark.parametrize(
    ("join", "ending"),
    [(sitk.JoinSeries, ".nii.gz"), (sitk.JoinSeries, ".mha"), (sitk.Compose, ".nrrd"), (sitk.Compose, ".nii.gz")],
)
def test_the_fourth_axis_is_the_phase(images, tmp_path, join, ending):
    assert_phases(read(dce=save(join(images), tmp_path / f"dce{ending}")), images)


def test_an_axis_of_length_one_is_dropped(images, phases):
    for path in phases:
        image = nib.load(path)
        nib.save(nib.Nifti1Image(np.asarray(image.dataobj)[..., None], image.affine), path)
    assert_phases(read(phases=phases), images)


def test_a_whole_study_given_as_one_phase_is_refused(images, phases):
    save(sitk.JoinSeries(images), phases[1])
    with pytest.raises(InputError, match=r"post1 .*4 volumes.*`dce` column"):
        read(phases=phases)


def test_a_single_volume_is_no_study(phases):
    with pytest.raises(InputError, match="only one phase"):
        read(dce=phases[0])


def test_scaled_big_endian_nifti_2_in_meters_reads_as_nibabel_has_it(images, phases):
    image = nib.load(phases[1])
    header = nib.Nifti2Header(endianness=">")
    header.set_data_dtype(np.int16)
    header.set_xyzt_units("meter")
    affine = np.diag([1e-3, 1e-3, 1e-3, 1]) @ image.affine
    nib.save(nib.Nifti2Image(image.get_fdata() + 0.25, affine, header), phases[1])
    assert nib.load(phases[1]).dataobj.slope != 1
    assert_phases(read(phases=phases[:2]), [images[0], like(images[1], nib.load(phases[1]).get_fdata().T)], atol=1e-3)


@pytest.mark.parametrize("ending", [".nii.gz", ".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize("kept", [0.0, 0.001, 0.5, 0.99])
def test_a_file_cut_short_is_refused(images, tmp_path, ending, kept):
    phases = save_phases(images, tmp_path, ending)
    phases[-1].write_bytes(phases[-1].read_bytes()[: int(kept * phases[-1].stat().st_size)])
    with pytest.raises(InputError, match=r"post3 .*again"):
        read(phases=phases)


@pytest.mark.parametrize("damage", [lambda data: data[:-3], lambda data: data[:-8] + bytes(4) + data[-4:]])
def test_gzips_checksum_is_tested(phases, damage):
    phases[1].write_bytes(damage(phases[1].read_bytes()))
    with pytest.raises(InputError, match="cut short or damaged"):
        read(phases=phases)


def test_gzip_in_several_members_is_whole(images, phases):
    content = gzip.decompress(phases[1].read_bytes())
    phases[1].write_bytes(gzip.compress(content[:9000]) + gzip.compress(content[9000:]))
    assert_phases(read(phases=phases), images)


def test_a_missing_file_names_its_column(phases):
    phases[2].unlink()
    with pytest.raises(InputError, match=r"post2 .*No such file"):
        read(phases=phases)


def test_rounded_direction_cosines_are_repaired(images, phases):
    for path in phases:
        rewrite(path, lambda header: header.set_sform(header.get_sform().round(3)))
    study = read(phases=phases)
    direction = np.reshape(study.pre.GetDirection(), (3, 3))
    np.testing.assert_allclose(direction @ direction.T, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(direction, OBLIQUE, atol=1e-3)
    np.testing.assert_array_equal(study.voxels[1], array(images[1]))


def test_real_shear_is_refused(phases):
    shear = np.eye(4)
    shear[0, 1] = 0.1
    rewrite(phases[0], lambda header: header.set_sform(header.get_sform() @ shear))
    with pytest.raises(InputError, match=r"sheared by 5\.7 degrees"):
        read(phases=phases)


@pytest.mark.parametrize("fields", [{"sform_code": 0, "qform_code": 0}, {"sform_code": 0, "pixdim": [1, *[0] * 7]}])
def test_nifti_without_geometry_is_not_taken_for_1_mm(phases, fields):
    rewrite(phases[0], lambda header: [header.__setitem__(*field) for field in fields.items()])
    with pytest.raises(InputError, match="no position or voxel size"):
        read(phases=phases)


def test_nrrd_without_geometry_is_not_taken_for_1_mm(tmp_path):
    (path := tmp_path / "a.nrrd").write_bytes(
        b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\n\n12345678"
    )
    with pytest.raises(InputError, match="no voxel size"):
        read(phases=(path, path))


@pytest.mark.parametrize("shape", [(2000, 2000, 2000), (44, 40, 14, 5000)])
def test_too_many_voxels_are_refused_from_the_header(phases, shape):
    rewrite(phases[0], lambda header: header.set_data_shape(shape))
    with pytest.raises(InputError, match="the limit is"):
        read(dce=phases[0])


def test_a_phase_on_another_grid_is_resampled_in_physical_space(tmp_path):
    (pre, post), _ = phantom(phases=2)
    finer = phantom(blank((70, 70, 50), (1.0, 1.0, 1.0)), phases=2)[0][1]
    study = read(phases=save_phases([pre, finer], tmp_path))
    assert np.abs(study.voxels[1] - array(post)).mean() < 2
    assert study.notes == ("post1 was resampled onto the grid of pre",)


def test_a_phase_from_elsewhere_is_refused_with_both_extents(images, phases):
    moved = sitk.Image(images[1])
    moved.SetOrigin((300, 0, 0))
    save(moved, phases[1])
    with pytest.raises(InputError, match=r"post1 .*covers 0% .*this phase x 2\d\d\.\..*pre-contrast x -3\d\.\."):
        read(phases=phases)


def test_phases_in_the_wrong_order_are_refused(phases):
    with pytest.raises(InputError, match="post1 is darker than pre"):
        read(phases=(phases[1], phases[0]))


@pytest.mark.parametrize(
    ("times", "target_s", "expected"),
    [(None, 120, 1), ("45 110 200", 120, 2), ("45, 110, 200", 180, 3), ("-9 400 800", 120, 2)],
)
def test_post_is_the_phase_nearest_the_target_time(images, phases, times, target_s, expected):
    study = read(MriSettings(post_time_s=target_s), phases=phases, times=times)
    np.testing.assert_array_equal(array(study.post), array(images[expected]))
    assert study.notes[-1].startswith(f"post is post{expected}")


@pytest.mark.parametrize("times", ["60 120", "60 30 90", "early late later", "1 2 inf"])
def test_times_that_do_not_fit_the_phases_are_refused(phases, times):
    with pytest.raises(InputError, match="each of the 3 phases"):
        read(phases=phases, times=times)


def test_a_study_too_large_for_memory_is_the_same_from_disk(images, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_RESIDENT_BYTES", 0)
    study = read(phases=save_phases([sitk.DICOMOrient(image, "IRA") for image in images], tmp_path))
    assert isinstance(study.voxels[0].base, np.memmap)
    assert_phases(study, images)
