"""A VGG-16 with weights from a rule, and pairs of images, on which the measures' own packages were run."""

import numpy as np
import timm
import torch


def filled_vgg(published=True):
    """Its convolutions only. If not `published`, it is not taken for the network that the weights were learned on."""
    with torch.device("meta"):
        network = timm.create_model("vgg16.tv_in1k", num_classes=0)
    rng, weights = np.random.default_rng(0), {}
    for name, value in network.features.state_dict().items():
        limit = (6 / value[0].numel()) ** 0.5 if value.ndim > 1 else 0.1
        weights[name] = torch.from_numpy((2 * rng.random(value.shape, np.float32) - 1) * np.float32(limit))
    network.features.load_state_dict(weights, assign=True)
    if not published:
        network.pretrained_cfg = network.pretrained_cfg | {"tag": "other"}
    return network


def image_pairs():
    """A noise image beside a slightly altered, a shifted and a darker copy."""
    image, noise = torch.from_numpy(2 * np.random.default_rng(1).random((2, 3, 32, 32), np.float32) - 1)
    return image.repeat(3, 1, 1, 1), torch.stack([0.8 * image + 0.2 * noise, image.roll(3, 2), image / 2 - 0.5])
