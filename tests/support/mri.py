"""A small phantom that is defined in physical space, so that it can be drawn on any grid."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from vbiopsy.mri.read import read_study
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource

TUMOR_CENTER_MM = np.array([5.0, -3.0, 2.0])
TUMOR_RADII_MM = np.array([9.0, 7.0, 6.0])
UPTAKE = (0.0, 1.0, 1.5, 1.2, 0.9)
OBLIQUE = Rotation.from_euler("xyz", [12, -7, 20], degrees=True).as_matrix()

array = sitk.GetArrayFromImage


def blank(size=(44, 40, 14), spacing=(1.3, 1.3, 2.5), rotation=None):
    """An image centered on the origin."""
    rotation = np.eye(3) if rotation is None else rotation
    image = sitk.Image(size, sitk.sitkUInt8)
    image.SetSpacing(spacing)
    image.SetDirection(rotation.ravel().tolist())
    image.SetOrigin((rotation @ (-(np.array(size) - 1) / 2 * spacing)).tolist())
    return image


def points_of(image):
    geometry = image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection()
    return array(sitk.PhysicalPointSource(sitk.sitkVectorFloat64, *geometry))


def like(image, voxels):
    copy = sitk.GetImageFromArray(voxels)
    copy.CopyInformation(image)
    return copy


def tumor_on(image):
    return like(image, (_radius(points_of(image)) <= 1).astype(np.uint8))


def phantom(grid=None, phases=3, shift_mm=(0, 0, 0)):
    """The phases, as int16, and the tumor's mask."""
    grid = blank() if grid is None else grid
    points = points_of(grid) - shift_mm
    x, y, z = np.moveaxis(points, -1, 0)
    body = 1 / (1 + np.exp(np.linalg.norm(points / [24, 22, 30], axis=-1) * 20 - 20))
    pre = 5 + body * (400 + 60 * np.sin(x / 3) * np.cos(y / 4 + 1) + 50 * np.sin(z / 3 + x / 7))
    enhancing = 0.1 * body + 1 / (1 + np.exp(_radius(points) * 10 - 10))
    images = [like(grid, (pre * (1 + uptake * enhancing)).round().astype(np.int16)) for uptake in UPTAKE[:phases]]
    return images, tumor_on(grid)


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path, useCompression=True)
    return path


def save_phases(images, folder, ending=".nii.gz"):
    names = ["pre", *(f"post{index}" for index in range(1, len(images)))]
    return tuple(save(image, folder / f"{name}{ending}") for image, name in zip(images, names, strict=True))


def read(settings=None, **cells):
    return read_study(StudySource(**cells), settings or MriSettings())


def assert_same_image(image, expected, atol=0.0):
    assert image.GetSize() == expected.GetSize()
    for corner in (0, 0, 0), *np.diag(image.GetSize()).tolist():
        points = image.TransformIndexToPhysicalPoint(corner), expected.TransformIndexToPhysicalPoint(corner)
        np.testing.assert_allclose(*points, atol=2e-3)
    assert np.abs(np.subtract(array(image), array(expected), dtype=float)).max() <= atol


def phases_of(study):
    return [study.phase(index) for index in range(len(study.voxels))]


def assert_phases(study, images, atol=0.0):
    assert len(study.voxels) == len(images)
    for phase, image in zip(phases_of(study), images, strict=True):
        assert_same_image(phase, sitk.DICOMOrient(image, "LPS"), atol)


def dice(one, other):
    one, other = array(one) > 0, array(other) > 0
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def _radius(points):
    return np.linalg.norm((points - TUMOR_CENTER_MM) / TUMOR_RADII_MM, axis=-1)
