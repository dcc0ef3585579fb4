"""Small studies and foreign segmenter folders."""

import json
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet

from vbiopsy.mri.study import Study

SAGITTAL = (0, 0, 1, 1, 0, 0, 0, -1, 0)
AXIAL = (1, 0, 0, 0, 1, 0, 0, 0, 1)


def images_of(phases, spacing=(1, 1, 1), origin=(0, 0, 0), direction=AXIAL):
    images = [sitk.GetImageFromArray(np.asarray(phase, np.float32)) for phase in phases]
    for image in images:
        image.SetSpacing(spacing)
        image.SetOrigin(origin)
        image.SetDirection(direction)
    return images


def study_of(phases, **geometry):
    return Study.from_images(images_of(phases, **geometry))


def marked(*windows, shape=(20, 40, 150)):
    mask = np.zeros(shape, np.float32)
    for window in windows:
        mask[window] = 1
    return mask


@dataclass
class Finds:
    confidence: np.ndarray

    def detect(self, study, box, side=None):
        return self.confidence


def in_file_order(voxels, study, like):
    """An array on the study's grid, brought to the grid of the user's image by SimpleITK."""
    return sitk.GetArrayFromImage(sitk.Resample(study.grid.image(voxels), like, interpolator=sitk.sitkNearestNeighbor))


def write_nnunet(folder, *, folds=1, old_layout=False, channels=("T1",), plans=None, configuration=None, extra=None):
    """A results folder as nnU-Net writes it, with thick-slice kernels; returns the original networks."""
    widths, kernels = [4, 8, 12, 12], [[1, 3, 3], [3, 3, 3], [3, 3, 3], [3, 3, 3]]
    strides = [[1, 1, 1], [1, 2, 2], [2, 2, 2], [2, 2, 2]]
    shared = {"n_conv_per_stage_decoder": [2, 2, 2]}
    arguments = {"features_per_stage": widths, "kernel_sizes": kernels, "strides": strides, **shared}
    arguments |= {"n_stages": 4, "n_conv_per_stage": [2] * 4, "conv_bias": True}
    arguments |= {"norm_op_kwargs": {"eps": 1e-5, "affine": True}, "nonlin_kwargs": {"inplace": True}}
    old = {"UNet_class_name": "PlainConvUNet", "UNet_base_num_features": 4, "unet_max_num_features": 12, **shared}
    old |= {"conv_kernel_sizes": kernels, "pool_op_kernel_sizes": strides, "n_conv_per_stage_encoder": [2] * 4}
    name = "dynamic_network_architectures.architectures.unet.PlainConvUNet"
    fullres = {
        "patch_size": [8, 16, 16],
        "spacing": [2.0, 1.0, 1.0],
        "normalization_schemes": ["ZScoreNormalization"] * len(channels),
        "use_mask_for_norm": [False] * len(channels),
        **(old if old_layout else {"architecture": {"network_class_name": name, "arch_kwargs": arguments}}),
        **(configuration or {}),
    }
    document = {"transpose_forward": [0, 1, 2], "image_reader_writer": "SimpleITKIO", **(plans or {})}
    document["configurations"] = {"3d_fullres": fullres, "3d_mine": {"inherits_from": "3d_fullres"}}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "plans.json").write_text(json.dumps(document))
    dataset = {"channel_names": dict(enumerate(channels)), "labels": {"background": 0, "tumor": 1}}
    (folder / "dataset.json").write_text(json.dumps(dataset))

    layers = {"conv_op": torch.nn.Conv3d, "norm_op": torch.nn.InstanceNorm3d, "nonlin": torch.nn.LeakyReLU}
    networks = []
    for fold in range(folds):
        network = randomized(PlainConvUNet(len(channels), num_classes=2, **layers, **arguments), seed=fold)
        _balance(network, len(channels))
        checkpoint = {
            "network_weights": network.state_dict(),
            "logging": {"mean_fg_dice": [np.float32(0.7)], "dice_per_class_or_region": [np.array([0.7])]},
            "_best_ema": np.float64(0.7),
            "init_args": {"configuration": "3d_mine", "device": torch.device("cuda")},
            "inference_allowed_mirroring_axes": (0, 1, 2),
            **(extra or {}),
        }
        (folder / f"fold_{fold}").mkdir()
        torch.save(checkpoint, folder / f"fold_{fold}" / "checkpoint_final.pth")
        networks.append(network)
    return networks


@torch.no_grad()
def _balance(network, channels):
    """Shift the head so that about half of all voxels are called tumor."""
    logits = network(torch.randn(1, channels, 8, 16, 16, generator=torch.Generator().manual_seed(0)))
    network.decoder.seg_layers[-1].bias -= logits[0].flatten(1).median(dim=1).values


def randomized(network, seed=0):
    """Biases and norms too, so that a tensor in the wrong place shows."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.5, generator=generator)
    return network.eval()


class MakesFolder:
    """Unpickling this creates a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        import os

        return os.makedirs, (str(self.path),)
