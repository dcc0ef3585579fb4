"""A logistic regression that tells tumor tiles from others, stored as a pack's scorers are."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler
from tumor.blanks import blank_tiles
from tumor.examples import TUMOR, embed_examples

from vbiopsy.histology.extractors import Extractor
from vbiopsy.packs.tumor import TUMOR_FOLDER, TUMOR_SCORE
from vbiopsy.scoring.ridge import linear_network
from vbiopsy.scoring.scorers import Scorers, save_scorers
from vbiopsy.scoring.targets import Target
from vbiopsy.stats.logistic import fit_penalized

INVERSE_PENALTY = 0.003
WEIGHT_OF_OTHERS = 2.0
"""Most of a slide is not tumor, and a wrong tile costs more than a missed one. It keeps the threshold at 0.5."""
BLANKS_FOR_EACH_TILE = 0.05
FOLDS = 5
TILES = {"pancancer": 8000, "starter": 5000}
QUICK_TILES = 120


def fit_scorer(features: np.ndarray, examples: pd.DataFrame) -> Scorers:
    scaler = StandardScaler().fit(features)
    model = LogisticRegression(class_weight={False: WEIGHT_OF_OTHERS, True: 1}, max_iter=500)
    fit_penalized(model, scaler.transform(features), examples["kind"] == TUMOR, 1 / INVERSE_PENALTY)
    target = Target(name=TUMOR_SCORE, classes=("other", "tumor"))
    slopes, intercepts = np.array([[0.0], [1.0]]), np.array([0, model.intercept_[0]])
    return Scorers([linear_network((target,), model.coef_ / scaler.scale_, scaler.mean_, slopes, intercepts)])


def out_of_fold(features: np.ndarray, examples: pd.DataFrame) -> np.ndarray:
    """Each training tile's probability, by a scorer that never saw its patient."""
    probabilities = np.empty(len(features))
    for train, test in GroupKFold(FOLDS).split(features, groups=examples["patient"]):
        probabilities[test] = fit_scorer(features[train], examples.iloc[train]).score(features[test])[:, 0]
    return probabilities


def with_blanks(
    features: np.ndarray, examples: pd.DataFrame, fields: pd.DataFrame, extractor: Extractor
) -> tuple[np.ndarray, pd.DataFrame]:
    count = round(BLANKS_FOR_EACH_TILE * len(examples))
    tiles, blanks = blank_tiles(fields, extractor.space, count, np.random.default_rng(1))
    return np.concatenate([features, extractor.embed(tiles)]), pd.concat([examples, blanks], ignore_index=True)


def add_tumor_scorer(pack: Path, fields: pd.DataFrame, extractor: Extractor, count: int) -> pd.DataFrame:
    """Fit it to `count` tiles and write it into the pack. Gives those tiles, with their `probability` out of fold."""
    features, examples = embed_examples(fields, extractor, count, np.random.default_rng(0))
    features, examples = with_blanks(features, examples, fields, extractor)
    save_scorers(fit_scorer(features, examples), pack / TUMOR_FOLDER)
    return examples.assign(probability=out_of_fold(features, examples))
