"""Time `vbiopsy crossval` without a pack at the paper's size, from reading the tables to the report.

    python benchmarks/crossval_speed.py

The link is nonlinear, so the hidden layer trains for longest. The target is under a minute on 2 cores.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vbiopsy.core.tables import write_table
from vbiopsy.simulate.tables import simulate_tables

PATIENTS, COLUMNS, TARGETS = 934, 13_448, 768
TARGET_S = 60


def gram_seconds(radiomics: np.ndarray) -> float:
    """A yardstick for the machine: the Gram matrix that any linear fit of this table needs once."""
    start = time.perf_counter()
    np.linalg.eigh(radiomics @ radiomics.T)
    return time.perf_counter() - start


def main() -> None:
    tables = simulate_tables(PATIENTS, COLUMNS, TARGETS, "nonlinear")
    with TemporaryDirectory() as scratch:
        command = [Path(sys.executable).with_name("vbiopsy"), "crossval", "--out", Path(scratch, "results")]
        for name, table in vars(tables).items():
            write_table(table.reset_index(), Path(scratch, f"{name}.csv"))
            command += [f"--{name}", Path(scratch, f"{name}.csv")]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        seconds = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{PATIENTS} x {COLUMNS:,} -> {TARGETS}: {seconds:.0f} s, {seconds / TARGET_S:.2f} of the target and "
        f"{seconds / gram_seconds(tables.radiomics.to_numpy()):.0f} times one Gram decomposition; "
        f"{used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 1024**2:.1f} GB"
    )


if __name__ == "__main__":
    main()
