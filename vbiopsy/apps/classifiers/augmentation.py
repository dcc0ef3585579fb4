"""Which patches to draw for the aggressive class, and which of those to keep.

The paper's generator draws from noise. A pack's draws from a feature vector, so the vectors are made from those of the
training tiles, each part of the way from an aggressive tile to a neighbor.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from vbiopsy.core.progress import track

NEIGHBORS = 5
MOST_EXAMPLES = 2000
_CANDIDATES_AT_ONCE = 64


@dataclass(frozen=True)
class Chosen:
    vectors: np.ndarray
    """What to draw, the most similar first."""
    anchors: np.ndarray
    """The example that each lies nearest to."""
    similarity: np.ndarray
    rejected_similarity: np.ndarray
    real_similarity: np.ndarray
    """That of the real aggressive examples."""


def pick_examples(aggressive: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The positions of the tiles that stand for the two classes."""
    sides = (random.permutation(np.flatnonzero(side))[:MOST_EXAMPLES] for side in (aggressive, ~aggressive))
    return np.sort(np.concatenate(list(sides)))


def choose_patches(
    features: np.ndarray,
    aggressive: np.ndarray,
    patients: np.ndarray,
    redraw: Callable[[np.ndarray], np.ndarray],
    count: int,
    candidates: int,
    random: np.random.Generator,
) -> Chosen:
    """`redraw` gives the features of the patches drawn from vectors: it is the picture that is judged, not the wish.

    Cosines are taken from the point midway between the two classes' means. From the origin, all H&E looks alike.
    """
    own = features[aggressive]
    other = features[~aggressive]
    middle = (own.mean(axis=0) + other.mean(axis=0)) / 2
    axis = normalize((own.mean(axis=0) - middle)[None])[0]

    tiles_of_patient = pd.Series(patients[aggressive]).groupby(patients[aggressive]).transform("size").to_numpy()
    anchors = random.choice(len(own), candidates, p=1 / tiles_of_patient / (1 / tiles_of_patient).sum())
    search = NearestNeighbors(n_neighbors=min(NEIGHBORS + 1, len(own)), metric="cosine").fit(own - middle)
    nearest = search.kneighbors(own - middle, return_distance=False)[:, min(1, len(own) - 1) :]
    partners = nearest[anchors, random.integers(nearest.shape[1], size=candidates)]
    shares = random.uniform(0, 0.5, (candidates, 1)).astype(np.float32)

    def vectors(rows: np.ndarray) -> np.ndarray:
        return own[anchors[rows]] + shares[rows] * (own[partners[rows]] - own[anchors[rows]])

    batches = np.array_split(np.arange(candidates), -(-candidates // _CANDIDATES_AT_ONCE))
    drawn = (redraw(vectors(rows)) for rows in track(batches, "Drawing candidates"))
    similarity = np.concatenate([normalize(batch - middle) @ axis for batch in drawn])
    kept, rejected = np.split(np.argsort(-similarity, kind="stable"), [count])
    return Chosen(
        vectors(kept),
        np.flatnonzero(aggressive)[anchors[kept]],
        similarity[kept],
        similarity[rejected],
        normalize(own - middle) @ axis,
    )
