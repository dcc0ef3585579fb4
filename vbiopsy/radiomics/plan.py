"""What a parameter file asks of the native engine, checked before any image is read."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import Settings, explain
from vbiopsy.radiomics.names import FEATURES, ON_REQUEST
from vbiopsy.radiomics.parameters import Parameters

MAX_GRAY_LEVELS = 4096
MAX_DISTANCE_VOXELS = 10
MAX_WAVELET_LEVEL = 8
_LOG_REACH_SIGMAS = 5
_FILTER_SETTINGS = ("wavelet", "level", "start_level", "sigma")

IMAGE_TYPES = ("Original", "Wavelet", "LoG", "Gradient", "Square", "SquareRoot", "Logarithm", "Exponential")

Interpolator = Literal[
    "sitkNearestNeighbor",
    "sitkLinear",
    "sitkBSpline",
    "sitkGaussian",
    "sitkLabelGaussian",
    "sitkHammingWindowedSinc",
    "sitkCosineWindowedSinc",
    "sitkWelchWindowedSinc",
    "sitkLanczosWindowedSinc",
    "sitkBlackmanWindowedSinc",
]
Distance = Annotated[int, Field(ge=1, le=MAX_DISTANCE_VOXELS)]

# Settings that the native engine lacks, but which change nothing at these values.
_HARMLESS = {"symmetricalGLCM": True, "weightingNorm": None}


class Options(Settings):
    """pyradiomics' `setting` section, with its spelling and defaults."""

    label: PositiveInt = 1
    label_channel: NonNegativeInt = 0
    correctMask: bool = False
    geometryTolerance: PositiveFloat = 1e-4
    minimumROIDimensions: int = Field(default=2, ge=1, le=3)
    minimumROISize: NonNegativeInt = 0
    additionalInfo: bool = False

    normalize: bool = False
    normalizeScale: PositiveFloat = 1
    removeOutliers: PositiveFloat | None = None
    resampledPixelSpacing: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] | None = None
    interpolator: Interpolator | Annotated[int, Field(ge=1, le=10)] = "sitkBSpline"
    preCrop: bool = False
    padDistance: NonNegativeInt = 5
    resegmentRange: Annotated[tuple[float, ...], Field(min_length=1, max_length=2)] | None = None
    resegmentMode: Literal["absolute", "relative", "sigma"] = "absolute"
    resegmentShape: bool = False

    wavelet: str = "coif1"
    start_level: int = Field(default=0, ge=0, le=MAX_WAVELET_LEVEL)
    level: int = Field(default=1, ge=1, le=MAX_WAVELET_LEVEL)
    sigma: tuple[PositiveInt | PositiveFloat, ...] = ()
    gradientUseSpacing: bool = True

    binWidth: PositiveFloat = 25
    binCount: Annotated[int, Field(ge=1, le=MAX_GRAY_LEVELS)] | None = None
    voxelArrayShift: float = 0
    force2D: bool = False
    force2Ddimension: int = Field(default=0, ge=0, le=2)
    distances: tuple[Distance, ...] = Field(default=(1,), min_length=1)
    gldm_a: NonNegativeInt = 0

    @field_validator("wavelet")
    @classmethod
    def _known_wavelet(cls, name: str) -> str:
        import pywt

        if name not in pywt.wavelist(kind="discrete"):
            raise ValueError("use one of PyWavelets' discrete wavelets, such as coif1, db2 or haar")
        return name

    @property
    def axes(self) -> tuple[int, ...]:
        """The array axes (z, y, x) along which wavelets and textures work."""
        return tuple(axis for axis in range(3) if not (self.force2D and axis == self.force2Ddimension))


@dataclass(frozen=True)
class Plan:
    options: Options
    image_types: dict[str, Options]
    """An image type may override the general options."""
    shape: tuple[str, ...]
    features: dict[str, tuple[str, ...]]
    """The wanted names in each class that depends on the image."""


def plan_extraction(parameters: Parameters) -> Plan:
    setting = parameters.get("setting", {})
    image_types = parameters.get("imageType", {"Original": {}})
    classes = parameters.get("featureClass", dict.fromkeys(FEATURES))
    _refuse_lacking("image type", [name for name in image_types if name not in IMAGE_TYPES])
    _refuse_lacking("feature class", [name for name in classes if name not in FEATURES])
    _refuse_lacking("voxelSetting", list(parameters.get("voxelSetting", {})))
    features = {name: _wanted_features(name, wanted) for name, wanted in classes.items()}
    return Plan(
        options=_options(setting),
        image_types={name: _image_options(name, setting, own) for name, own in image_types.items()},
        shape=features.pop("shape", ()),
        features=features,
    )


def filter_reach_voxels(parameters: Parameters, spacing_mm: float) -> int:
    """How far beyond a region the filters of either engine read."""
    import pywt

    reach = [1]
    for image_type, own in parameters.get("imageType", {}).items():
        setting = parameters.get("setting", {}) | (own if isinstance(own, dict) else {})
        options = _options({name: value for name, value in setting.items() if name in _FILTER_SETTINGS})
        if image_type == "Wavelet":
            reach.append(pywt.Wavelet(options.wavelet).dec_len // 2 * (options.start_level + options.level))
        elif image_type == "LoG":
            reach += [math.ceil(_LOG_REACH_SIGMAS * sigma_mm / spacing_mm) for sigma_mm in options.sigma]
    return max(reach)


def _options(setting: dict[str, JsonValue]) -> Options:
    setting = {name: value for name, value in setting.items() if (name, value) not in _HARMLESS.items()}
    _refuse_lacking("setting", [name for name in setting if name not in Options.model_fields])
    try:
        return Options.model_validate(setting)
    except ValidationError as error:
        raise InputError(f"a radiomics setting is wrong ({explain(error)}); correct it") from error


def _image_options(image_type: str, setting: dict[str, JsonValue], own: JsonValue) -> Options:
    if own and not isinstance(own, dict):
        raise InputError(f"the image type {image_type} is set to {own!r}; give it settings, or {{}}")
    options = _options(setting | own if isinstance(own, dict) else setting)
    if image_type == "LoG" and not options.sigma:
        raise InputError("the image type LoG has no sigma; give it one or more in mm, such as {sigma: [1.0, 3.0]}")
    return options


def _wanted_features(feature_class: str, wanted: JsonValue) -> tuple[str, ...]:
    if wanted is None or wanted == []:
        return FEATURES[feature_class]
    if not isinstance(wanted, list):
        raise InputError(
            f"the feature class {feature_class} is set to {wanted!r}; list its features, or leave it empty"
        )
    known = FEATURES[feature_class] + ON_REQUEST.get(feature_class, ())
    _refuse_lacking(f"{feature_class} feature", [str(name) for name in wanted if name not in known])
    return tuple(str(name) for name in wanted)


def _refuse_lacking(kind: str, names: list[str]) -> None:
    if names:
        raise InputError(
            f"the native engine has no {kind} {some_of(names)}; check the spelling, or use the pyradiomics engine"
        )
