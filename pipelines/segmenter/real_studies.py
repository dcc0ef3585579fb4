"""The real studies that test a segmenter, and altered copies of them. None of them is trained on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.mri.grid import Grid
from vbiopsy.mri.masks import mask_voxels, read_mask
from vbiopsy.mri.segment.resampling import resize
from vbiopsy.mri.study import Study

REAL = {
    "NACT UCSF-BR-06": ("breast-dce-nact-pilot/nifti/UCSF-BR-06", "ftv_mask"),
    "NACT UCSF-BR-08": ("breast-dce-nact-pilot/nifti/UCSF-BR-08", "ftv_mask"),
    "Duke 153": ("breast-dce-duke-153/nifti", "tumour_box"),
}
THICK_SLICE_MM = 4.0


@dataclass(frozen=True, eq=False)
class Case:
    study: Study
    reference: np.ndarray

    def with_phases(self, phases: list[np.ndarray]) -> "Case":
        return replace(self, study=replace(self.study, voxels=tuple(phases)))

    @property
    def tissue_signal(self) -> float:
        pre = self.study.voxels[0]
        return float(pre[pre > pre.mean()].mean())


def real_case(data: Path, name: str) -> Case:
    place, reference = REAL[name]
    files = (data / place / "pre.nii.gz", *sorted((data / place).glob("post*.nii.gz")))
    study = Study.from_images([sitk.ReadImage(file, sitk.sitkFloat32) for file in files])
    return Case(study, mask_voxels(read_mask(data / place / f"{reference}.nii.gz", study), study))


def mirrored(case: Case) -> Case:
    *phases, reference = (np.flip(volume, 2) for volume in (*case.study.voxels, case.reference))
    return _axial(phases, reference, case.study.grid.spacing)


def reoriented(case: Case) -> Case:
    """The axes are swapped and the header is not told, as by a careless conversion."""
    *phases, reference = (volume.transpose(1, 2, 0) for volume in (*case.study.voxels, case.reference))
    return _axial(phases, reference, case.study.grid.spacing[[1, 2, 0]])


def thick_sliced(case: Case) -> Case:
    grid = case.study.grid
    shape = np.array(grid.shape)
    across = grid.spacing.argmax()
    shape[across] = round(shape[across] * grid.spacing[across] / THICK_SLICE_MM)
    *phases, reference = (resize(volume, tuple(shape)) for volume in (*case.study.voxels, case.reference))
    return _axial(phases, reference >= 0.5, grid.spacing * grid.shape / shape)


def noisier(case: Case) -> Case:
    """Rician noise of 15% of the tissue's signal."""
    rng = np.random.default_rng(0)
    return case.with_phases([_with_noise(phase, 0.15 * case.tissue_signal, rng) for phase in case.study.voxels])


def bias_fielded(case: Case) -> Case:
    """The signal doubles along each axis, and is highest at the back, where the heart is."""
    z, y, x = np.ix_(*(np.linspace(-0.5, 0.5, length, dtype=np.float32) for length in case.reference.shape))
    return case.with_phases([phase * 2 ** (z + y + x) for phase in case.study.voxels])


COPIES = {
    "mirrored": mirrored,
    "reoriented": reoriented,
    "thick slices": thick_sliced,
    "noisier": noisier,
    "bias field": bias_fielded,
}


def painted_out(case: Case) -> Case:
    """Nothing enhances within 3 mm of the reference."""
    near = ndimage.distance_transform_edt(~case.reference, case.study.grid.spacing) <= 3
    pre = case.study.voxels[0]
    return case.with_phases([np.where(near, pre, phase) for phase in case.study.voxels])


def filled_in(folder: Path) -> Case:
    """A real pre-contrast volume whose tumor was blanked, with the hole filled and all enhancement simulated.

    The hole gets the brighter tissue of its rim, and gains 120%. The rest gains up to 40%, the more the brighter it is.
    """
    image = sitk.ReadImage(folder / "pre_blanked.nii.gz", sitk.sitkFloat32)
    study = Study.from_images([image, image])
    case = Case(study, mask_voxels(read_mask(folder / "mask.nii.gz", study), study))
    hole = ndimage.binary_dilation(case.reference)
    rim = ndimage.binary_dilation(hole, iterations=2) & ~hole
    pre = study.voxels[0].copy()
    signal = np.percentile(pre[rim], 75)
    outside = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
    pre = np.where(case.reference, signal, pre[tuple(outside)]).astype(np.float32)

    tumor = ndimage.gaussian_filter(case.reference.astype(np.float32), 0.5)
    background = 0.4 * np.clip(ndimage.gaussian_filter(pre, 1) / np.percentile(pre, 99), 0, 1) * (1 - tumor)
    phases = [pre, pre * (1 + background + 1.2 * tumor), pre * (1 + 1.4 * background + 1.1 * tumor)]
    rng = np.random.default_rng(0)
    return case.with_phases([_with_noise(phase, 0.04 * case.tissue_signal, rng) for phase in phases])


def _with_noise(phase: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    real, imaginary = sigma * rng.standard_normal((2, *phase.shape), dtype=np.float32)
    return np.hypot(phase + real, imaginary)


def _axial(phases: list[np.ndarray], reference: np.ndarray, spacing: np.ndarray) -> Case:
    grid = Grid(reference.shape, np.zeros(3), np.fliplr(np.diag(spacing)))
    return Case(Study(tuple(map(np.ascontiguousarray, phases)), grid), np.ascontiguousarray(reference))
