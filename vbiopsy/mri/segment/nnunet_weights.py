"""nnU-Net's plain U-Net as a MONAI DynUNet."""

from collections.abc import Iterator
from pathlib import Path

import torch
from monai.networks.blocks import UnetBasicBlock
from monai.networks.nets import DynUNet

from vbiopsy.core.errors import InputError
from vbiopsy.mri.segment.network import set_weights
from vbiopsy.mri.segment.nnunet_plans import Architecture


def as_dynunet(
    architecture: Architecture, inputs: int, classes: int, weights: dict[str, torch.Tensor], source: Path
) -> torch.nn.Module:
    if any(name.endswith("running_mean") for name in weights):
        raise InputError(f"{source} was trained with batch normalization; only instance normalization can be loaded")
    stages = len(architecture.features_per_stage)
    renamed = {ours: weights[theirs] for ours, theirs in _names(stages) if theirs in weights}
    with torch.device("meta"):  # nothing is allocated until the weights are known to fit
        network = _dynunet(architecture, inputs, classes, trans_bias="decoder.transpconvs.0.bias" in weights)
    set_weights(network, renamed, source)
    return network.eval()


def _dynunet(architecture: Architecture, inputs: int, classes: int, *, trans_bias: bool) -> DynUNet:
    widths, kernels, strides = architecture.features_per_stage, architecture.kernel_sizes, architecture.strides
    norm = ("instance", {"affine": True, "eps": architecture.norm_op_kwargs.get("eps", 1e-5)})
    act = ("leakyrelu", {"inplace": True, "negative_slope": architecture.nonlin_kwargs.get("negative_slope", 0.01)})
    network = DynUNet(
        3, inputs, classes, kernels, strides, strides[1:], widths, norm_name=norm, act_name=act, trans_bias=trans_bias
    )
    # A decoder stage has the kernel of its own level in nnU-Net, but that of the level below in DynUNet.
    for block, width, kernel in zip(network.upsamples, widths[-2::-1], kernels[-2::-1], strict=True):
        block.conv_block = UnetBasicBlock(3, 2 * width, width, kernel, 1, norm, act)
    return network


def _names(stages: int) -> Iterator[tuple[str, str]]:
    """DynUNet's name and nnU-Net's for each tensor. Biases before an instance norm cancel, and are left out."""
    encoder = ["input_block", *(f"downsamples.{stage}" for stage in range(stages - 2)), "bottleneck"]
    blocks = [(ours, f"encoder.stages.{stage}.0") for stage, ours in enumerate(encoder)]
    blocks += [(f"upsamples.{stage}.conv_block", f"decoder.stages.{stage}") for stage in range(stages - 1)]
    layers = [(f"upsamples.{stage}.transp_conv.conv", f"decoder.transpconvs.{stage}") for stage in range(stages - 1)]
    layers.append(("output_block.conv.conv", f"decoder.seg_layers.{stages - 2}"))
    for ours, theirs in blocks:
        for index in range(2):
            yield f"{ours}.conv{index + 1}.conv.weight", f"{theirs}.convs.{index}.conv.weight"
            layers.append((f"{ours}.norm{index + 1}", f"{theirs}.convs.{index}.norm"))
    for ours, theirs in layers:
        for kind in ("weight", "bias"):
            yield f"{ours}.{kind}", f"{theirs}.{kind}"
