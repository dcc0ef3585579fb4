"""Simulated tables and bags."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands.inputs import SEED
from tests.support.outcomes import simulate_patients
from vbiopsy.histology.bags import Bag, write_bag
from vbiopsy.packs.manifest import find_pack, read_manifest
from vbiopsy.simulate.tables import simulate_tables

READERS = ("ana", "ben", "cy")


def write_features(folder: Path, patients: int, columns: int, targets: int) -> None:
    tables = simulate_tables(patients, columns, targets, seed=SEED)
    tables.radiomics.to_csv(folder / "radiomics.csv")
    tables.histology.to_csv(folder / "histology.csv")


def write_outcomes(folder: Path, patients: int, scores: int) -> None:
    """scores.csv has `signal` and `noise`, and then others that are correlated among themselves."""
    table = simulate_patients(patients, SEED)
    others = simulate_tables(patients, 1, scores - 2, seed=SEED).histology.set_axis(table.index)
    table[["signal", "noise"]].join(others).to_csv(folder / "scores.csv")
    table[["age", "stage", "time", "event"]].to_csv(folder / "clinical.csv")


def write_bags(folder: Path, patients: int, tiles: int, pack: str) -> None:
    """bags/ in the pack's feature space, and labels.csv with the class `label` and the number `level`."""
    rng = np.random.default_rng(SEED)
    space = read_manifest(find_pack(pack)).space
    directions = rng.normal(size=(2, space.feature_dim))
    rows = []
    for number in range(patients):
        traits = np.array([number % 2, rng.normal()])
        features = traits @ directions + rng.normal(size=(tiles, space.feature_dim))
        write_bag(folder / f"bags/P{number:04}.h5", Bag(features.astype(np.float32), space))
        rows.append((f"P{number:04}", ("normal", "tumor")[number % 2], traits[1]))
    pd.DataFrame(rows, columns=["patient", "label", "level"]).to_csv(folder / "labels.csv", index=False)


def write_readings(folder: Path, items: int) -> None:
    """key.csv, and in answers/ a file for each reader, who is right about four items in five."""
    rng = np.random.default_rng(SEED)
    classes = np.array(["benign", "malignant"])
    truth = np.arange(items) % 2
    key = pd.DataFrame({"item": [f"case-{number:04}" for number in range(items)], "label": classes[truth]})
    key.to_csv(folder / "key.csv", index=False)
    (folder / "answers").mkdir()
    for reader in READERS:
        calls = classes[truth ^ (rng.random(items) < 0.2)]
        necrosis = np.where(rng.random(items) < 0.2 + 0.4 * truth, "present", "absent")
        key[["item"]].assign(call=calls, necrosis=necrosis).to_csv(folder / f"answers/{reader}.csv", index=False)
