"""Small simulated cohorts for whole runs."""

import numpy as np
import pandas as pd

from vbiopsy.apps.study.run.simulated_cohort import write_simulated_cohort
from vbiopsy.histology.tiles import write_tile
from vbiopsy.runs.folder import ResultsFolder

# One image type keeps a run quick; the radiomics tests cover the rest.
QUICK_SETTINGS = """
workers: 1
radiomics: {parameters: {setting: {binCount: 16}, imageType: {Original: {}}}}
validation: {extra_tiles: 1}
"""


def _tinted_tiles(place, traits, rng):
    for number in range(3):
        tile = np.clip(128 + 40 * np.append(traits, 0) + rng.normal(0, 10, (32, 32, 3)), 0, 255).astype(np.uint8)
        write_tile(place / "tiles" / f"{number}.png", tile, synthetic=False)
    return place / "tiles"


def tiny_cohort(path, n_patients):
    """Write patients whose traits tint their 32 px tiles. Returns the table, without those who have no mask."""
    with ResultsFolder(path, "simulate", report="cohort.csv") as folder:
        table = pd.read_csv(write_simulated_cohort(folder, n_patients, _tinted_tiles, seed=0, tiny=True), dtype=str)
    (path / "quick.yaml").write_text(QUICK_SETTINGS)
    return table.dropna(subset="mask").set_index("patient")
