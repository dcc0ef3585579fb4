"""Simulated tiles of three patterns, a tiny CNN with random weights, and indexes of them that need no download."""

from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from safetensors.torch import save_file

from vbiopsy.apps.search.add import search_add
from vbiopsy.apps.search.index.catalog import Source
from vbiopsy.apps.search.index.manifest import Manifest
from vbiopsy.apps.search.index.writer import IndexWriter
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.tiles import write_tile
from vbiopsy.runs.config import Config

TINY_TEXTURES = "texture:test_resnet@layer1"
KINDS = {"dots": (120, 70, 160), "stripes": (215, 120, 160), "plain": (235, 200, 215)}


def patterned(kind, seed=0, side=32):
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    y, x = (np.mgrid[:side, :side] + rng.integers(8, size=(2, 1, 1))) * np.pi / 4
    pattern = {"dots": np.sin(x) * np.sin(y), "stripes": np.sin(x), "plain": 0 * x}[kind]
    tile = KINDS[kind] + 40 * pattern[..., None] + rng.normal(0, 6, (side, side, 3))
    return tile.clip(0, 255).astype(np.uint8)


def tiny_cnn(folder):
    """Settings that name the weights of `test_resnet`."""
    path = Path(folder, "cnn.safetensors")
    path.parent.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        save_file(timm.create_model("test_resnet", num_classes=0, zero_init_last=False).state_dict(), path)
    return Config(histology={"extractor_weights": path}, device="cpu")


def write_patterns(folder, slides=range(6)):
    """Two tiles of each kind for each slide, two slides a patient, and labels.csv."""
    rows = []
    for slide in slides:
        for kind in KINDS:
            for number in range(2):
                rows.append((f"s{slide}_{kind}_{number}.png", kind, f"s{slide}", f"p{slide // 2}"))
                write_tile(folder / rows[-1][0], patterned(kind, 100 + 2 * slide + number), synthetic=False)
    pd.DataFrame(rows, columns=["file", "label", "slide", "patient"]).to_csv(folder / "labels.csv", index=False)
    return folder


def tiny_index(folder):
    """An index of 36 tiles of 32 px in `folder`. The tiles and the weights are put beside it."""
    folder = Path(folder)
    tiles = write_patterns(folder.with_name(f"{folder.name}-tiles"))
    config = tiny_cnn(folder.with_name(f"{folder.name}-weights"))
    search_add(tiles, index=folder, extractor=TINY_TEXTURES, tile_um=32, tile_px=32, config=config)
    return folder


def vector_space(width):
    return FeatureSpace(
        extractor="timm:none", weights_digest="0" * 64, feature_dim=width, tile_um=32, tile_px=32, input_px=32
    )


def vector_index(folder, vectors, tiles_a_slide):
    """Slides s0, s1 and so on, each its own patient, with the label `third`: 0, 1 or 2."""
    writer = IndexWriter(Path(folder), Manifest(space=vector_space(vectors.shape[1])))
    for slide, rows in enumerate(np.split(vectors, len(vectors) // tiles_a_slide)):
        name = f"s{slide}"
        writer.add_vectors([Source(name, name, name, len(rows), labels={"third": str(slide % 3)})], rows)
    return writer.finish()
