"""The native engine: each filtered image is made once and measured in every region."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import SimpleITK as sitk

from vbiopsy.radiomics.checks import RegionTooSmall, naming, require_volumes
from vbiopsy.radiomics.features import firstorder, glcm, gldm, glrlm, glszm, ngtdm, shape
from vbiopsy.radiomics.filters import filtered_images
from vbiopsy.radiomics.names import SHAPE_PREFIX
from vbiopsy.radiomics.parameters import Parameters
from vbiopsy.radiomics.plan import Options, Plan, plan_extraction
from vbiopsy.radiomics.preprocess import preprocess, region_on, resegment
from vbiopsy.radiomics.region import Region, bounding_box, require_measurable
from vbiopsy.radiomics.sample import Sample

Features = dict[str, float]

_FEATURE_CLASSES = {
    "firstorder": firstorder.features,
    "glcm": glcm.features,
    "gldm": gldm.features,
    "glrlm": glrlm.features,
    "glszm": glszm.features,
    "ngtdm": ngtdm.features,
}


def extract(image: sitk.Image, mask: sitk.Image, parameters: Parameters) -> Features:
    plan = plan_extraction(parameters)
    require_volumes(image, mask)
    image, drawn = preprocess(image, mask, plan.options)
    kept = _measured_part(image, drawn, plan.options)
    outline = kept if plan.options.resegmentShape else drawn
    return _shape_features(outline, image, plan) | _image_features(image, {"region": kept}, plan)["region"]


def extract_pairs(
    maps: Mapping[str, sitk.Image], regions: Mapping[str, sitk.Image], parameters: Parameters
) -> dict[tuple[str, str], Features]:
    """Features of each map in each region that is large enough. A region's shape comes with the first such map."""
    plan = plan_extraction(parameters)
    measured, has_shape = {}, set()
    for map_name, image in maps.items():
        with naming(f"map {map_name}"):
            drawn = {name: region_on(image, mask, plan.options) for name, mask in regions.items()}
            kept = {}
            for name, inside in drawn.items():
                with suppress(RegionTooSmall):
                    kept[name] = _measured_part(image, inside, plan.options)
            for name, features in _image_features(image, kept, plan).items():
                outline = {} if name in has_shape else _shape_features(drawn[name], image, plan)
                measured[map_name, name] = outline | features
                has_shape.add(name)
    return measured


def _measured_part(image: sitk.Image, drawn: np.ndarray, options: Options) -> np.ndarray:
    require_measurable(drawn, options)
    if options.resegmentRange is None:
        return drawn
    kept = resegment(sitk.GetArrayViewFromImage(image), drawn, options.resegmentRange, options.resegmentMode)
    with naming("after resegmentation"):
        require_measurable(kept, options)
    return kept


def _shape_features(inside: np.ndarray, image: sitk.Image, plan: Plan) -> Features:
    found = shape.features(inside, np.array(image.GetSpacing()[::-1])) if plan.shape else {}
    return {SHAPE_PREFIX + name: float(found[name]) for name in plan.shape}


def _image_features(image: sitk.Image, masks: dict[str, np.ndarray], plan: Plan) -> dict[str, Features]:
    measured: dict[str, Features] = {name: {} for name in masks}
    if not masks or not plan.features:
        return measured
    box = bounding_box(np.logical_or.reduce(list(masks.values())))
    voxel_mm3 = math.prod(image.GetSpacing())
    for image_type, options in plan.image_types.items():
        regions = {name: Region(inside[box], options.axes, options.distances) for name, inside in masks.items()}
        for image_name, filtered in filtered_images(image, box, image_type, options):
            for name, region in regions.items():
                with naming(f"{image_name} image"):
                    sample = Sample(filtered, region, options, voxel_mm3)
                for feature_class, wanted in plan.features.items():
                    found, prefix = _FEATURE_CLASSES[feature_class](sample), f"{image_name}_{feature_class}_"
                    measured[name] |= {prefix + feature: float(found[feature]) for feature in wanted}
    return measured
