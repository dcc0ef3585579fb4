"""The four ways to redraw a tile, trained alike on the same tiles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch

from vbiopsy.apps.generator.comparison.comparator import BATCH_PIXELS
from vbiopsy.apps.generator.comparison.settings import Comparison, Method
from vbiopsy.apps.generator.comparison.training import fit_comparator
from vbiopsy.apps.generator.fit import fit_generator
from vbiopsy.core.device import full_precision
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.logbook import Logbook
from vbiopsy.histology.extractors.extractor import Extractor
from vbiopsy.histology.extractors.networks import load_network
from vbiopsy.learn.learner import Resume
from vbiopsy.learn.pixels import to_uint8
from vbiopsy.learn.tile_sets import Tiles, TileSet
from vbiopsy.runs.folder import ResultsFolder

HISTOXGAN = "HistoXGAN"
ENCODERS: dict[str, Method] = {"Encoder4Editing": "e4e", "Single layer": "single-layer", "LPIPS/DISTS": "lpips-dists"}


@dataclass(frozen=True)
class Trained:
    redraw: Callable[[np.ndarray], np.ndarray]
    """uint8 [n, h, w, 3] to the same."""
    curve: pd.Series
    """Its reconstruction loss on training tiles, by the number of tiles drawn."""


def train_methods(
    tiles: Tiles,
    extractor: Extractor,
    settings: Comparison,
    folder: ResultsFolder,
    *,
    data_identity: object,
    seed: int,
    device: torch.device,
) -> dict[str, Trained]:
    """Each generator has a folder of its own in `folder`. Whatever is finished is not trained again."""
    encoders = settings.encoders
    space = extractor.space
    sources = [TileSet(tiles.__getitem__, len(tiles))]
    # Loaded first, so that a wrong name does not come to light after days of training.
    backbone = load_network(encoders.backbone, space.tile_px, settings.backbone_weights)
    perceptual = load_network(encoders.perceptual_backbone, space.tile_px, settings.perceptual_weights)
    fit = partial(fit_generator, sources, extractor, data_identity=data_identity, seed=seed, device=device)

    logbook = Logbook()
    with ResultsFolder(folder.path / "histoxgan", folder.command) as own:
        histoxgan = fit(settings.generators, own, logbook=logbook).to(device)
    plain = settings.generators.model_copy(update={"recipe": "stylegan", "feature_weight": None})
    with ResultsFolder(folder.path / "stylegan", folder.command) as own:
        stylegan = fit(plain, own)
    assert isinstance(stylegan, Generator), "that recipe trains a StyleGAN2"

    def from_features(real: np.ndarray) -> np.ndarray:
        features = torch.from_numpy(extractor.embed(real)).to(device)
        batches = features.split(max(1, BATCH_PIXELS // space.tile_px**2))
        with full_precision():
            return np.concatenate([to_uint8(histoxgan(batch)) for batch in batches])

    trained = {HISTOXGAN: Trained(from_features, pd.DataFrame(logbook.rows).set_index("images")["feature_l1"])}
    identity = [data_identity, space.model_dump(), plain.fixed, plain.steps, backbone.digest, perceptual.digest]
    for title, method in ENCODERS.items():
        comparator, history = fit_comparator(
            method,
            stylegan,
            sources,
            encoders,
            backbone=backbone.module,
            loss_network=perceptual.module if method == "lpips-dists" else extractor,
            seed=seed,
            device=device,
            resume=Resume(folder.private, method, identity),
        )
        curve = history.iloc[:, 0]
        trained[title] = Trained(comparator.to(device).redraw, curve.set_axis(curve.index * encoders.batch))
    return trained
