"""What a reader needs to judge a mask at a glance: three planes, the enhancement curve, and any doubts."""

import base64
import io
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage

from vbiopsy.core.settings import Document
from vbiopsy.mri.doubts import examine
from vbiopsy.mri.grid import Window, bounds, widen
from vbiopsy.mri.intensity import enhancement_percent
from vbiopsy.mri.masks import mask_voxels
from vbiopsy.mri.study import Study

PLANES = ("axial", "coronal", "sagittal")
PLANE_PX = 128
MIN_VIEW_MM = 80.0

_OUTLINE_RGB = (255, 190, 0)
_VIEW_OVER_TUMOR = 1.5
_WEBP_QUALITY = 72
_MAX_PLANE_BYTES = 3100


class MaskPreview(Document):
    FORMAT = "vbiopsy mask preview"

    planes_webp: tuple[str, ...]
    """`post` with the outline, in the order of PLANES, as base64: a thousand patients' previews are held at once."""
    view_mm: float
    """The side of each plane."""
    enhancement_percent: tuple[float, ...]
    """How much brighter the tumor is in each phase than before contrast."""
    times_s: tuple[float, ...] | None
    post_index: int
    volume_mm3: float
    doubts: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def plane_uris(self) -> tuple[str, ...]:
        return tuple(f"data:image/webp;base64,{plane}" for plane in self.planes_webp)


def preview(study: Study, mask: sitk.Image, doubts: Sequence[str] = (), *, own: bool = False) -> MaskPreview:
    """`doubts` are the segmenter's, to which those of `examine` are added. `own` is for a user's mask."""
    tumor, spacing = mask_voxels(mask, study), study.grid.spacing
    window = bounds(tumor)
    inside = tumor[window]
    curve = enhancement_percent(study, tumor)
    volume_mm3, span_mm = np.count_nonzero(inside) * study.grid.voxel_mm3, float((spacing * inside.shape).max())
    view_mm = max(MIN_VIEW_MM, _VIEW_OVER_TUMOR * span_mm)
    findings = examine(study, tumor, own=own)
    return MaskPreview(
        planes_webp=tuple(_encode(plane) for plane in _planes(study, tumor, window, view_mm)),
        view_mm=view_mm,
        enhancement_percent=tuple(curve.tolist()),
        times_s=study.times_s,
        post_index=study.post_index,
        volume_mm3=volume_mm3,
        doubts=(*doubts, *findings.doubts),
        notes=(*findings.notes, *study.notes),
    )


def _planes(study: Study, tumor: np.ndarray, window: Window, view_mm: float) -> list[np.ndarray]:
    """The tumor's largest section across each axis, as radiologists view it: head up, else front up."""
    spacing, offsets_mm = study.grid.spacing, (np.arange(PLANE_PX) - (PLANE_PX - 1) / 2) * view_mm / PLANE_PX
    view = widen(window, view_mm / 2 / spacing - [(part.stop - part.start) / 2 - 1 for part in window], tumor.shape)
    positions = [
        (part.start + part.stop - 1) / 2 - seen.start + offsets_mm / mm
        for part, seen, mm in zip(window, view, spacing, strict=True)
    ]
    positions[0] = positions[0][::-1]
    grays, outlines = [], []
    for axis in range(3):
        others = tuple(other for other in range(3) if other != axis)
        areas = tumor[window].sum(axis=others)
        largest = np.flatnonzero(areas == areas.max())
        section = (*view[:axis], window[axis].start + int(largest[len(largest) // 2]), *view[axis + 1 :])
        points = np.meshgrid(*(positions[other] for other in others), indexing="ij")
        gray, inside = (
            ndimage.map_coordinates(voxels[section].astype(np.float32), points, order=1, mode="grid-constant")
            for voxels in (study.voxels[study.post_index], tumor)
        )
        grays.append(gray)
        outlines.append(ndimage.binary_dilation(inside >= 0.5, np.ones((3, 3))) & (inside < 0.5))
    white = max(float(np.percentile(grays, 99.8)), 1e-12)
    planes = np.repeat((np.clip(np.array(grays) / white, 0, 1) * 255).astype(np.uint8)[..., None], 3, axis=-1)
    planes[np.array(outlines)] = _OUTLINE_RGB
    return list(planes)


def _encode(plane: np.ndarray) -> str:
    """As good as fits the budget, which keeps the report of a thousand patients small."""
    for quality in range(_WEBP_QUALITY, -1, -18):
        content = io.BytesIO()
        Image.fromarray(plane).save(content, "WEBP", quality=quality, method=2)
        if content.tell() <= _MAX_PLANE_BYTES:
            break
    return base64.b64encode(content.getvalue()).decode()
