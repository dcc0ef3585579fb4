"""Which reader a path goes to."""

from pathlib import Path

from vbiopsy.mri.itk_files import READERS, open_itk_file
from vbiopsy.mri.nifti import open_nifti
from vbiopsy.mri.stack import Stack

IMAGE_ENDINGS = (".nii.gz", ".nii", *READERS)


def is_image_file(path: Path) -> bool:
    """Whether this is a NIfTI, NRRD or MetaImage file. Anything else is tried as DICOM, which has no fixed ending."""
    return path.name.lower().endswith(IMAGE_ENDINGS) and not path.is_dir()


def open_image_file(path: Path) -> Stack:
    return open_itk_file(path) if path.suffix.lower() in READERS else open_nifti(path)
