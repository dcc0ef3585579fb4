"""A tiny backbone that needs no download, and tiles whose class is their color."""

import numpy as np
import pandas as pd
import timm
import torch
from safetensors.torch import save_file

from vbiopsy.classifiers.fit import Trainer
from vbiopsy.histology.tiles import write_tile
from vbiopsy.scoring.labels import Labels

TINY_BACKBONE = "timm:test_resnet"
COLORS = {"pink": (215, 140, 180), "purple": (130, 80, 170), "brown": (160, 110, 70)}


def tiny_weights(folder, backbone=TINY_BACKBONE):
    """A file for `weights=` or `--weights`."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = timm.create_model(backbone.removeprefix("timm:"), num_classes=0)
        for name, parameter in network.named_parameters():
            if name.endswith("weight") and not parameter.any():  # timm starts residual branches at zero
                parameter.data.fill_(0.5)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(network.state_dict(), folder / "backbone.safetensors")
    return folder / "backbone.safetensors"


def colored_tiles(classes, tile_px=32, seed=0):
    """A noisy tile for each name in `classes`."""
    colors = np.array([COLORS[name] for name in classes])[:, None, None]
    noise = np.random.default_rng(seed).normal(0, 20, (len(classes), tile_px, tile_px, 3))
    return (colors + noise).clip(0, 255).astype(np.uint8)


def as_labels(labels):
    """A plain sequence holds classes, even if they are numbers. In a table, a column of two numbers does too."""
    if not isinstance(labels, pd.DataFrame):
        return Labels.of(pd.DataFrame({"label": pd.Categorical(labels)}))
    return Labels.of(labels.astype({name: "category" for name, column in labels.items() if column.nunique() == 2}))


def fit_classifier(backbone, tiles, labels, settings=None, seed=0, device="cpu", start=None, **options):
    """One classifier on all the tiles, each of which is another patient's."""
    trainer = Trainer(backbone, tiles, as_labels(labels), settings, device, start, groups=range(len(tiles)), **options)
    return trainer.fit(seed=seed)


def tiny_classifier(folder, classes=("pink", "purple")):
    names = list(classes) * 8
    return fit_classifier(TINY_BACKBONE, colored_tiles(names), names, device="cpu", weights=tiny_weights(folder))


def write_labelled_tiles(folder, patients=12, tiles_each=3, classes=("pink", "purple"), tile_px=32, seed=0):
    """Tiles, with a labels.csv of file, label and patient, which is also returned."""
    table = pd.DataFrame(
        [
            (f"p{patient:02}_{number}.png", classes[patient % len(classes)], f"p{patient:02}")
            for patient in range(patients)
            for number in range(tiles_each)
        ],
        columns=["file", "label", "patient"],
    )
    for name, tile in zip(table.file, colored_tiles(table.label, tile_px, seed), strict=True):
        write_tile(folder / name, tile, synthetic=False)
    table.to_csv(folder / "labels.csv", index=False)
    return table
