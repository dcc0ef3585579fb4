"""Small finished studies, and models whose behavior is known, to be explained."""

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import gaussian_filter

import vbiopsy
from tests.support.packs import tiny_pack
from vbiopsy.gan.crops import STAINS
from vbiopsy.gan.generator import Generator
from vbiopsy.packs.pack import load_pack
from vbiopsy.packs.saving import save_pack
from vbiopsy.runs.config import resolve_config
from vbiopsy.simulate.tables import simulate_tables

RADIOMICS = [
    *(f"{region}_original_shape_{name}" for region in ("tumor", "rim") for name in ("Sphericity", "Flatness")),
    *(
        f"{map_name}_{region}_{feature}"
        for map_name in ("pre", "sub")
        for region in ("tumor", "rim")
        for feature in ("original_firstorder_Mean", "original_glcm_Contrast", "wavelet-LLH_glcm_Contrast")
    ),
]


def tiny_study(folder, pack, link="linear", sites=None, **encoder):
    """`crossval` of 24 paired patients and 2 with MRI alone (P0024, P0025), with its radiomics.csv beside it."""
    tables = simulate_tables(26, len(RADIOMICS), pack.space.feature_dim, link, 0)
    radiomics = tables.radiomics.set_axis(RADIOMICS, axis=1).rename_axis("patient")
    folder.mkdir(parents=True, exist_ok=True)
    radiomics.to_csv(folder / "radiomics.csv")
    tables.histology[:24].rename_axis("patient").to_csv(folder / "histology.csv")
    pd.DataFrame({"site": np.resize(sites or ["a"], 26)}, radiomics.index).to_csv(folder / "sites.csv")
    config = resolve_config(encoder={"generator_epochs": 0} | encoder, validation={"folds": 2, "extra_tiles": 0})
    tables = folder / "radiomics.csv", folder / "histology.csv"
    vbiopsy.crossval(
        *tables, out=folder, pack=pack.folder, cohort=folder / "sites.csv", config=config, extrapolate=True
    )
    return folder


def write_vectors(path, features, names=None):
    names = names or [f"v{row:02}" for row in range(len(features))]
    pd.DataFrame(features, pd.Index(names, name="patient")).add_prefix("Feature_").to_csv(path)
    return path


def random_vectors(count, width=64, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


def redness(images):
    """A model that sees the mean color and nothing else."""
    return 10 * (images[:, 0] - images[:, 1]).mean(dim=(1, 2))


def stripiness(images):
    """A model that sees no color: whether the gray image changes more from row to row than from column to column."""
    gray = images.mean(dim=1)
    return (gray.diff(dim=1).square().mean(dim=(1, 2)) / gray.diff(dim=2).square().mean(dim=(1, 2))).log()


def stained_tiles(count, tile_px=32, seed=0):
    """Simulated H&E: smooth random amounts of the two stains, stretched along a random axis."""
    rng, tiles = np.random.default_rng(seed), []
    for _ in range(count):
        amounts = gaussian_filter(rng.normal(size=(tile_px, tile_px, 2)), (*rng.uniform(0.7, 2.5, 2), 0))
        density = (0.5 + 0.25 * (amounts - amounts.mean((0, 1))) / amounts.std((0, 1))).clip(0.02) @ STAINS[:2]
        tiles.append(255 * np.exp(-rng.uniform(0.9, 1.1) * density))
    return np.array(tiles).astype(np.uint8)


def painting_pack(folder):
    """A tiny pack whose random generator stays within the range of colors, and derives its layout."""
    pack = tiny_pack(folder / "plain")
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        generator = Generator(
            64,
            32,
            channels=(8, 8, 8, 8),
            style_dim=16,
            mapping_layers=2,
            mapping_rate=1.0,
            standardize=True,
            layout_maps=2,
        )
        for name, parameter in generator.named_parameters():
            if name.startswith("to_rgb") and name.count(".") == 2 and name.endswith("weight"):
                parameter *= 0.1
    parts = {"space": pack.space, "scorers": pack.scorers, "extractor_weights": pack.extractor_weights}
    save_pack(folder / "pack", name="painter", generator=generator, **parts)
    return load_pack(folder / "pack", "cpu")
