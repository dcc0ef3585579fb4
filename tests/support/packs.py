"""Tiny packs with random weights, which need no download."""

from pathlib import Path
from tempfile import TemporaryDirectory

import timm
import torch
from safetensors.torch import save_file

from vbiopsy.gan.generator import Generator
from vbiopsy.histology.extractors import timm_space
from vbiopsy.packs.pack import load_pack
from vbiopsy.packs.saving import save_pack
from vbiopsy.scoring.scorers import Scorers
from vbiopsy.scoring.stack import LAYERS, Stack
from vbiopsy.scoring.targets import Network, Target


def random_stack(networks, feature_dim, hidden=8, seed=0):
    random, narrow, outputs = torch.Generator().manual_seed(seed), (hidden + 1) // 2, networks[0].outputs
    sizes = (hidden, feature_dim), (narrow, hidden), (outputs, narrow), (outputs, hidden)
    weights = {}
    for layer, (rows, columns) in zip(LAYERS, sizes, strict=True):
        weights[f"{layer}.weight"] = torch.randn(len(networks), rows, columns, generator=random) / columns**0.5
        weights[f"{layer}.bias"] = torch.randn(len(networks), rows, generator=random) * 0.1
    return Stack(tuple(networks), weights)


def tiny_scorers(feature_dim, seed=0):
    """The scores `grade` and `tumor` (probabilities), `proliferation` and `stroma` (numbers)."""
    classifiers = [
        Network(targets=(Target(name="grade", classes=("low", "high")),)),
        Network(targets=(Target(name="tumor", classes=("no", "yes")),), temperature=2),
    ]
    regressor = Network(targets=(Target(name="proliferation"), Target(name="stroma")), temperature=0.5)
    return Scorers([random_stack(classifiers, feature_dim, 16, seed), random_stack([regressor], feature_dim, 9, seed)])


def tiny_pack(folder, *, seed=0, scorers=True, demonstration=False, name="tiny"):
    """Write and open a pack of 32 px (32 µm) tiles and 64 features, whose extractor sees the central 16 px.

    The extractor is inside the folder, so `--pack folder` works offline. It is the same whatever the seed.
    """
    with torch.random.fork_rng(devices=[]), TemporaryDirectory() as scratch:
        torch.manual_seed(0)
        weights = Path(scratch, "extractor.safetensors")
        save_file(timm.create_model("test_vit", img_size=16, num_classes=0).state_dict(), weights)
        space = timm_space("test_vit", tile_um=32, tile_px=32, input_px=16, weights=weights)
        torch.manual_seed(seed)
        save_pack(
            folder,
            name=name,
            space=space,
            generator=Generator(
                space.feature_dim, space.tile_px, channels=(16, 16, 8, 8), style_dim=32, mapping_layers=2
            ),
            scorers=tiny_scorers(space.feature_dim, seed) if scorers else None,
            demonstration=demonstration,
            extractor_weights=weights,
        )
    return load_pack(folder, "cpu")
