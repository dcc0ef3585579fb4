"""The native engine: each filtered image is made once and measured in every region."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import SimpleITK as sitk

from vbiopsy.radiomics.checks import RegionTooSmall, naming, require_volumes
from vbiopsy.radiomics.features import firstorder, glcm, gldm, glrlm, glszm, ngtdm, shape
from vbiopsy.radiomics.filters import filtered_images
from vbiopsy.radiomics.names import SHAPE_PREFIX, prefixed
from vbiopsy.radiomics.parameters import Parameters
from vbiopsy.radiomics.plan import Options, Plan, plan_extraction
from vbiopsy.radiomics.preprocess import preprocess, require_same_grid, resegment
from vbiopsy.radiomics.region import RegionSet, bounding_box, require_measurable
from vbiopsy.radiomics.sample import Sample
from vbiopsy.radiomics.settings import Mesh, RadiomicsSettings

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
    require_measurable(drawn, plan.options)
    kept = resegment(sitk.GetArrayViewFromImage(image), drawn, plan.options)
    outline = _shape_features(kept if plan.options.resegmentShape else drawn, image, plan, "pyradiomics")
    return outline | _image_features(image, RegionSet.around({"region": kept}, [bounding_box(kept)]), plan)["region"]


def extract_pairs(
    maps: Mapping[str, sitk.Image], regions: Mapping[str, sitk.Image], settings: RadiomicsSettings
) -> dict[tuple[str, str], Features]:
    """Features of each map in each region that is large enough. A region's shape comes with the first such map."""
    plan = plan_extraction(settings.parameters)
    drawn, boxes = {}, []
    for name, mask in regions.items():
        for image in maps.values():
            require_same_grid(image, mask, plan.options)
        with suppress(RegionTooSmall):
            inside = sitk.GetArrayViewFromImage(mask)
            boxes.append(require_measurable(inside, plan.options))
            drawn[name] = inside
    if not drawn:
        return {}
    whole = RegionSet.around(drawn, boxes)
    measured, has_shape = {}, set()
    for map_name, image in maps.items():
        with naming(f"map {map_name}"):
            kept = _resegmented(image, whole, plan.options) if plan.options.resegmentRange else whole
            for name, features in _image_features(image, kept, plan).items():
                if name not in has_shape:
                    features = _shape_features(whole.masks[name], image, plan, settings.mesh) | features
                measured[map_name, name] = features
                has_shape.add(name)
    return measured


def _resegmented(image: sitk.Image, regions: RegionSet, options: Options) -> RegionSet:
    kept = {}
    for name, inside in regions.masks.items():
        with suppress(RegionTooSmall):
            kept[name] = resegment(sitk.GetArrayViewFromImage(image)[regions.box], inside, options)
    return RegionSet(regions.box, kept)


def _shape_features(inside: np.ndarray, image: sitk.Image, plan: Plan, mesh: Mesh) -> Features:
    found = shape.features(inside, np.array(image.GetSpacing()[::-1]), mesh) if plan.shape else {}
    return {SHAPE_PREFIX + name: float(found[name]) for name in plan.shape}


def _image_features(image: sitk.Image, regions: RegionSet, plan: Plan) -> dict[str, Features]:
    names: list[str] = []
    values: dict[str, list[float]] = {name: [] for name in regions.masks}
    voxel_mm3 = math.prod(image.GetSpacing())
    for image_type, options in plan.image_types.items() if plan.features else ():
        for image_name, filtered in filtered_images(image, regions.box, image_type, options):
            for feature_class, wanted in plan.features.items():
                names += prefixed(f"{image_name}_{feature_class}_", wanted)
            with naming(f"{image_name} image"):
                for name, region in regions.laid_out(options).items():
                    sample = Sample(filtered, region, options, voxel_mm3)
                    for feature_class, wanted in plan.features.items():
                        values[name] += map(_FEATURE_CLASSES[feature_class](sample).__getitem__, wanted)
    return {name: dict(zip(names, map(float, found), strict=True)) for name, found in values.items()}
