"""Which crops show a gland. Unless they are favored, too few do for a generator to learn them from.

glands.csv is model-labelled: whether the central tile of a training field holds a lumen that epithelium lines.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from pancancer.bank import centers_of
from pancancer.fields import tiles_of
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from vbiopsy.histology.extractors import Extractor
from vbiopsy.stats.logistic import fit_penalized

LABELS = Path(__file__).with_name("glands.csv")
PENALTY_C = 0.003
TURNS = 4


def gland_chances(crops: np.ndarray, fields: pd.DataFrame, extractor: Extractor) -> np.ndarray:
    """For each crop, by a logistic regression on those of `fields` that have a label."""
    labelled = fields[~fields["held_out"]].merge(pd.read_csv(LABELS), on=["tiles", "file"])
    tiles = np.concatenate([tiles_of(row.path, row.mpp, 1) for row in labelled.itertuples()])
    features = extractor.embed(np.concatenate([np.rot90(tiles, turns, (1, 2)) for turns in range(TURNS)]))
    scaler, model = StandardScaler(), LogisticRegression(max_iter=500)
    fit_penalized(model, scaler.fit_transform(features), np.tile(labelled["gland"], TURNS), 1 / PENALTY_C)
    return model.predict_proba(scaler.transform(extractor.embed(centers_of(crops))))[:, 1]


def favoring_glands(chances: np.ndarray, share: float) -> np.ndarray:
    """How often to draw each crop. `share` of the draws go by the square of its chance, and the rest to all alike."""
    return share * chances**2 / np.sum(chances**2) + (1 - share) / len(chances)
