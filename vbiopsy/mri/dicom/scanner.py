"""Which scanner made a study. Only its make, model and field are read: DICOM's de-identification keeps those too."""

from contextlib import suppress
from pathlib import Path

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.dataset import discreetly, files_in, looks_like_dicom, read_dataset

_MOST_FILES_TRIED = 200
_GAUSS_A_TESLA = 10_000


def scanner_of(path: Path) -> str:
    """Such as `SIEMENS Avanto, 1.5 T`, from the first MR image at `path`. Empty if nothing there tells."""
    with suppress(OSError):
        for file in filter(looks_like_dicom, files_in(path)[:_MOST_FILES_TRIED]):
            with suppress(InputError), discreetly("it is damaged"):
                header = read_dataset(file, pixels=False)
                # A workstation writes its own name into what it derives.
                if header.get("Modality") == "MR" and "DERIVED" not in header.get("ImageType", ()):
                    name = " ".join(
                        f"{header.get('Manufacturer', '')} {header.get('ManufacturerModelName', '')}".split()
                    )
                    return ", ".join(filter(None, [name, _field(header.get("MagneticFieldStrength"))]))
    return ""


def _field(strength: float | None) -> str:
    if not strength:
        return ""
    tesla = strength / _GAUSS_A_TESLA if strength > 100 else strength  # older scanners write gauss
    return f"{tesla:.2g} T"
