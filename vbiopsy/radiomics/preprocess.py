"""What pyradiomics does to an image and its mask before it filters and measures them."""

import itertools

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.radiomics.checks import RegionTooSmall, naming, require_finite
from vbiopsy.radiomics.plan import Options
from vbiopsy.radiomics.region import bounding_box, require_measurable

MAX_RESAMPLED_VOXELS = 200_000_000

_OVERHANG_VOXELS = 1e-3


def preprocess(image: sitk.Image, mask: sitk.Image, options: Options) -> tuple[sitk.Image, np.ndarray]:
    """The image, normalized, resampled and cropped as asked, and its region as a boolean array."""
    mask = _select_label(mask, options)
    if options.normalize:
        image = _normalize(image, options)
    if options.resampledPixelSpacing:
        _require_within(image, mask)
        # Zero keeps an axis as it is, and so does a region that is one slice thick.
        wanted, thickness = np.array(options.resampledPixelSpacing), np.ptp(_extent(mask), axis=0)
        spacing = np.where((wanted == 0) | (thickness == 1), mask.GetSpacing(), wanted)
        if not np.allclose(image.GetSpacing(), spacing):
            return _resample(image, mask, spacing, options)
        return _crop(image, as_boolean(_move_onto(image, mask)), options.padDistance)
    if options.correctMask and not _same_grid(image, mask, options):
        _require_within(image, mask)
        inside = as_boolean(_move_onto(image, mask))
    else:
        require_same_grid(image, mask, options)
        inside = as_boolean(mask)
    return _crop(image, inside, options.padDistance) if options.preCrop else (image, inside)


def as_boolean(mask: sitk.Image) -> np.ndarray:
    return sitk.GetArrayViewFromImage(mask) != 0


def require_same_grid(image: sitk.Image, mask: sitk.Image, options: Options) -> None:
    if not _same_grid(image, mask, options):
        raise InputError(
            f"the mask ({_describe(mask)}) is not on the grid of the image ({_describe(image)}); "
            "check that it was drawn on this image, and set correctMask to resample it"
        )


def resegment(image: np.ndarray, inside: np.ndarray, options: Options) -> np.ndarray:
    """The part of the region whose values lie between the two bounds of `resegmentRange`, or above its one."""
    if options.resegmentRange is None:
        return inside
    values = image[inside].astype(np.float64)
    require_finite(values)
    offset, unit = {
        "absolute": (0, 1),
        "relative": (0, values.max()),
        "sigma": (values.mean(), values.std()),
    }[options.resegmentMode]
    low, high, *_ = [offset + unit * bound for bound in sorted(options.resegmentRange)] + [np.inf]
    kept = np.zeros_like(inside)
    kept[inside] = (values >= low) & (values <= high)
    if not kept.any():
        raise RegionTooSmall(
            f"resegmentRange keeps the values {low:g}..{high:g}, and the region has none of them "
            f"({values.min():g}..{values.max():g}); widen the range"
        )
    with naming("after resegmentation"):
        require_measurable(kept, options)
    return kept


def _select_label(mask: sitk.Image, options: Options) -> sitk.Image:
    labels = sitk.GetArrayViewFromImage(mask)
    if labels.ndim == 4:
        if options.label_channel >= labels.shape[3]:
            raise InputError(f"label_channel is {options.label_channel}; the mask has 0 to {labels.shape[3] - 1}")
        labels = labels[..., options.label_channel]
    inside = labels == options.label
    if not inside.any():
        raise RegionTooSmall(
            f"the mask has no voxel with label {options.label} (it holds {some_of(np.unique(labels))}); "
            "check the mask, or set `label`"
        )
    binary = sitk.GetImageFromArray(inside.view(np.uint8))
    binary.CopyInformation(mask)
    return binary


def _normalize(image: sitk.Image, options: Options) -> sitk.Image:
    scores = sitk.Normalize(sitk.Cast(image, sitk.sitkFloat64))
    if options.removeOutliers:
        scores = sitk.Clamp(scores, sitk.sitkFloat64, -options.removeOutliers, options.removeOutliers)
    return scores * options.normalizeScale


def _resample(
    image: sitk.Image, mask: sitk.Image, spacing: np.ndarray, options: Options
) -> tuple[sitk.Image, np.ndarray]:
    """The new grid shares the outer corner of the mask's first voxel, and covers the region with `padDistance`."""
    old_spacing = np.array(mask.GetSpacing())
    ratio = old_spacing / spacing
    low, high = _extent(mask) * ratio
    first = np.maximum(np.floor(low - options.padDistance), 0)
    last = np.minimum(np.ceil(high + options.padDistance), np.ceil(mask.GetSize() * ratio) - 1)
    size = last - first + 1
    if size.prod() > MAX_RESAMPLED_VOXELS:
        raise InputError(
            f"resampledPixelSpacing {spacing.tolist()} mm makes {size.prod():,.0f} voxels, and the limit is "
            f"{MAX_RESAMPLED_VOXELS:,}; use a coarser spacing"
        )
    grid = sitk.Image(size.astype(int).tolist(), sitk.sitkUInt8)
    origin_index = 0.5 * (spacing - old_spacing) / old_spacing + first / ratio
    grid.SetOrigin(mask.TransformContinuousIndexToPhysicalPoint(origin_index.tolist()))
    grid.SetSpacing(spacing.tolist())
    grid.SetDirection(mask.GetDirection())
    chosen = options.interpolator
    interpolator = getattr(sitk, chosen) if isinstance(chosen, str) else chosen
    resampled = sitk.Resample(sitk.Cast(image, sitk.sitkFloat64), grid, sitk.Transform(), interpolator)
    return resampled, as_boolean(_move_onto(grid, mask))


def _crop(image: sitk.Image, inside: np.ndarray, margin: int) -> tuple[sitk.Image, np.ndarray]:
    box = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in bounding_box(inside))
    return image[box[::-1]], inside[box]


def _move_onto(image: sitk.Image, mask: sitk.Image) -> sitk.Image:
    return sitk.Resample(mask, image, sitk.Transform(), sitk.sitkNearestNeighbor)


def _extent(mask: sitk.Image) -> np.ndarray:
    """The region's lower and upper faces, as continuous x, y, z indices."""
    return np.array([(side.start, side.stop) for side in bounding_box(as_boolean(mask))[::-1]]).T - 0.5


def _require_within(image: sitk.Image, mask: sitk.Image) -> None:
    corners_mm = map(mask.TransformContinuousIndexToPhysicalPoint, itertools.product(*_extent(mask).T.tolist()))
    corners = np.array([image.TransformPhysicalPointToContinuousIndex(corner) for corner in corners_mm]) + 0.5
    if (corners < -_OVERHANG_VOXELS).any() or (corners - image.GetSize() > _OVERHANG_VOXELS).any():
        raise InputError(
            f"the region reaches outside the image (mask: {_describe(mask)}; image: {_describe(image)}); "
            "check that it was drawn on this image"
        )


def _same_grid(image: sitk.Image, mask: sitk.Image, options: Options) -> bool:
    return image.IsSameImageGeometryAs(mask, options.geometryTolerance, options.geometryTolerance)


def _describe(image: sitk.Image) -> str:
    spacing, origin, axes = (
        np.round(v, 4).tolist() for v in (image.GetSpacing(), image.GetOrigin(), image.GetDirection())
    )
    return f"size {list(image.GetSize())}, spacing {spacing}, origin {origin}, direction {axes}"
