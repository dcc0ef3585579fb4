"""Whether a generator inverts an extractor, and whether that extractor saw its tiles cropped or resized."""

import copy

import numpy as np
import torch

from vbiopsy.core.device import full_precision
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.histology.examples import example_windows
from vbiopsy.histology.extractors import Extractor
from vbiopsy.learn.pixels import to_uint8
from vbiopsy.packs.manifest import Fit, RoundTrip

PROBES = 16


@torch.no_grad()
def measure_round_trip(generator: TileGenerator, extractor: Extractor) -> RoundTrip:
    """The probes are the features of real tumors' tiles: a generator has seen nothing like a random vector."""

    def error(fit: Fit) -> float:
        fitted = copy.copy(extractor)
        fitted.space = extractor.space.model_copy(update={"fit": fit})
        probes = fitted.embed(example_windows(fitted.space, PROBES)[:, 0])
        vectors = torch.from_numpy(probes).to(generator.mean_style.device)
        with full_precision():
            drawn = np.concatenate([to_uint8(generator(vector[None])) for vector in vectors])
        return error_against_mean(probes, fitted.embed(drawn, normalize=False))

    can_crop = extractor.space.input_px <= generator.resolution
    return RoundTrip(crop=error("crop") if can_crop else None, resize=error("resize"))


def error_against_mean(probes: np.ndarray, redrawn: np.ndarray) -> float:
    """Mean absolute error, over that of answering each probe with the mean of the others."""
    others = (probes.sum(axis=0) - probes) / (len(probes) - 1)
    of_mean = np.abs(others - probes).mean()
    return float(np.abs(redrawn - probes).mean() / of_mean) if np.ptp(probes, axis=0).any() else 1.0
