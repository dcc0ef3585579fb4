"""nnU-Net v2's `plans.json`, in its layouts from before and after release 2.3."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import explain
from vbiopsy.mri.segment.folders import read_json

Triple = tuple[PositiveInt, PositiveInt, PositiveInt]


class Architecture(BaseModel, frozen=True):
    """The fields with one allowed value are what MONAI's DynUNet can reproduce."""

    network: Literal["PlainConvUNet"]
    features_per_stage: list[PositiveInt] = Field(min_length=3, max_length=12)
    kernel_sizes: list[Triple]
    strides: list[Triple]
    n_conv_per_stage: list[Literal[2]] | Literal[2]
    n_conv_per_stage_decoder: list[Literal[2]] | Literal[2]
    norm_op: Literal["torch.nn.modules.instancenorm.InstanceNorm3d", "torch.nn.InstanceNorm3d"] | None = None
    norm_op_kwargs: dict[str, float] = {}
    nonlin: Literal["torch.nn.LeakyReLU", "torch.nn.modules.activation.LeakyReLU"] | None = None
    nonlin_kwargs: dict[str, float] = {}


class Resampling(BaseModel, frozen=True):
    order: int = Field(ge=0, le=5)
    order_z: int = Field(default=0, ge=0, le=5)
    force_separate_z: bool | None = None


class Plans(BaseModel, frozen=True):
    """What prediction needs of one configuration. Sizes are in the network's axes, after `transpose_forward`."""

    architecture: Architecture
    patch_size: Triple
    spacing: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    transpose_forward: tuple[int, int, int]
    normalization_schemes: list[Literal["ZScoreNormalization", "NoNormalization", "RescaleTo01Normalization"]]
    use_mask_for_norm: list[bool]
    resampling_fn_data_kwargs: Resampling = Resampling(order=3)
    resampling_fn_probabilities_kwargs: Resampling = Resampling(order=1)
    image_reader_writer: str = "SimpleITKIO"
    previous_stage: None = None


def read_plans(path: Path, configuration: str) -> Plans:
    document = read_json(path)
    remedy = "only nnU-Net v2's plain 3-D U-Net (3d_fullres or 3d_lowres) can be loaded"
    try:
        fields = _inherited(document["configurations"], configuration)
        return Plans.model_validate({**document, **fields, "architecture": _architecture(fields)})
    except ValidationError as error:
        findings = some_of(explain(error).split("; "), most=2)
        raise InputError(f"{path}, configuration {configuration}, is not supported ({findings}); {remedy}") from error
    except (KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} does not describe configuration {configuration} ({error!r}); {remedy}") from error


def _inherited(configurations: dict[str, Any], name: str) -> dict[str, Any]:
    fields = configurations[name]
    return {**_inherited(configurations, fields["inherits_from"]), **fields} if "inherits_from" in fields else fields


def _architecture(fields: dict[str, Any]) -> dict[str, Any]:
    if "architecture" in fields:
        described = fields["architecture"]
        return {**described["arch_kwargs"], "network": described["network_class_name"].rpartition(".")[2]}
    first, most = fields["UNet_base_num_features"], fields["unet_max_num_features"]
    return {
        "network": fields["UNet_class_name"],
        "features_per_stage": [min(first * 2**stage, most) for stage in range(len(fields["conv_kernel_sizes"]))],
        "kernel_sizes": fields["conv_kernel_sizes"],
        "strides": fields["pool_op_kernel_sizes"],
        "n_conv_per_stage": fields["n_conv_per_stage_encoder"],
        "n_conv_per_stage_decoder": fields["n_conv_per_stage_decoder"],
    }
