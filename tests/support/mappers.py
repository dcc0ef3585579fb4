"""Tiny networks for the mapper, and models whose attention is known."""

import numpy as np
import torch
from timm.models.resnet import BasicBlock, ResNet
from torch import nn

from vbiopsy.apps.explain.counterfactuals.settings import MapperTraining
from vbiopsy.apps.explain.counterfactuals.training import fit_mapper
from vbiopsy.apps.explain.methods.predictors import TorchModel
from vbiopsy.gan.perceptual import Lpips
from vbiopsy.learn.seeding import seeded


def tiny_trunk(widths=(4, 8, 8, 8)):
    with seeded():
        trunk = ResNet(BasicBlock, (1, 1, 1, 1), num_classes=0, channels=widths)
    trunk.pretrained_cfg = {"architecture": "tiny", "mean": (0.5,) * 3, "std": (0.25,) * 3}
    return trunk.eval()


def random_vectors(pack, count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, pack.space.feature_dim)).astype(np.float32)


class LeftRedness(nn.Module):
    """Its logit rises with the red of the left third of a tile, and it sees nothing else."""

    def __init__(self):
        super().__init__()
        self.cells, self.shift, self.scale = nn.AdaptiveAvgPool2d(8), 0.0, 1.0

    def forward(self, images):
        left = torch.arange(images.shape[-1], device=images.device) < images.shape[-1] // 3
        return (self.cells((images[:, :1] + 1) * left).mean((1, 2, 3)) - self.shift) * self.scale


def redness_model(pack):
    """Set so that it calls half of the pack's tiles red, with logits of spread 2."""
    network = LeftRedness()
    outputs = network(pack.generator(torch.from_numpy(random_vectors(pack, 32))).clamp(-1, 1))
    network.shift, network.scale = float(outputs.median()), 2 / float(outputs.std())
    return TorchModel(network, "tiles", classes=("pale", "red"))


def tiny_mapper(predictor, seed=0, checkpoint=None, widths=(4, 8, 8, 8), **settings):
    settings = MapperTraining(**{"steps": 2, "half_precision": False} | settings)
    vectors, lpips = random_vectors(predictor.pack, 48), Lpips(tiny_trunk(), 2)
    return fit_mapper(predictor, vectors, tiny_trunk(widths), lpips, settings, seed, checkpoint)
