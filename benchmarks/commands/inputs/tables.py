"""Simulated tables."""

from pathlib import Path

from benchmarks.commands.inputs import SEED
from vbiopsy.simulate.tables import simulate_tables


def write_features(folder: Path, patients: int, columns: int, targets: int) -> None:
    tables = simulate_tables(patients, columns, targets, seed=SEED)
    tables.radiomics.to_csv(folder / "radiomics.csv")
    tables.histology.to_csv(folder / "histology.csv")
