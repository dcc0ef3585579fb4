"""Tiny generators in which every weight matters."""

import torch

from vbiopsy.gan.generator import Generator


def tiny_generator(feature_dim=12, resolution=32, seed=0, **variations):
    """Biases and noise strengths, which start at zero, are random too."""
    shape = {"channels": (8, 8, 6, 5, 4, 4)[: resolution.bit_length() - 2], "style_dim": 10, "mapping_layers": 2}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        generator = Generator(feature_dim, resolution, **shape | variations).requires_grad_(False)
        for parameter in generator.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return generator


def random_features(count, feature_dim=12, seed=1):
    return torch.randn(count, feature_dim, generator=torch.Generator().manual_seed(seed))
