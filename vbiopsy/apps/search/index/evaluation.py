"""How good a similarity is: precision at k against labels, and agreement with people's rankings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.stats.classification import share
from vbiopsy.stats.nearest import nearest, unit
from vbiopsy.stats.shortlist import Codes

ALL = "all"


def label_matches(
    vectors: np.ndarray,
    labels: np.ndarray,
    patients: np.ndarray,
    rows: np.ndarray,
    k: int,
    *,
    turned: np.ndarray | None = None,
    slides: np.ndarray | None = None,
    codes: Codes | None = None,
) -> pd.DataFrame:
    """For each of `rows` as a query, whether its hits 1 to `k` among other patients' labelled tiles share its label.

    `turned` holds every row's vector at 90°. With `slides`, each gives one hit. A rank with no hit is NaN.
    """
    (label_codes, _), (patient_codes, _), labelled = pd.factorize(labels), pd.factorize(patients), labels != ""
    matches, chance = np.full((len(rows), k), np.nan), np.full(len(rows), np.nan)
    for position, row in enumerate(rows):
        allowed = labelled & (patient_codes != patient_codes[row])
        if allowed.any():
            views = vectors[[row]] if turned is None else np.stack([vectors[row], turned[row]])
            same = label_codes[nearest(vectors, views, k, allowed, slides, codes).rows] == label_codes[row]
            matches[position, : len(same)] = same
            chance[position] = np.count_nonzero(allowed & (label_codes == label_codes[row])) / allowed.sum()
    if np.isnan(chance).all():
        raise InputError("all the labelled tiles are one patient's, who is left out of each search; add others")
    table = pd.DataFrame(matches, columns=range(1, k + 1))
    return table.assign(label=labels[rows], patient=patients[rows], chance=chance)


def precision_table(matches: pd.DataFrame, ks: Sequence[int]) -> pd.DataFrame:
    """`label, k, queries, precision, ci_low, ci_high, chance`, overall and by label. The intervals count patients."""
    rows = []
    for label, queries in [(ALL, matches), *matches.groupby("label")]:
        for k in ks:
            hits = queries[list(range(1, k + 1))].to_numpy()
            found = np.isfinite(hits)
            precision = share(hits[found], np.repeat(queries["patient"].to_numpy(), found.sum(axis=1)))
            rows.append((label, k, len(queries), precision.value, precision.low, precision.high, queries.chance.mean()))
    return pd.DataFrame(rows, columns=["label", "k", "queries", "precision", "ci_low", "ci_high", "chance"])


def rank_agreement(vectors: np.ndarray, turned: np.ndarray, rankings: pd.DataFrame) -> pd.Series:
    """For each query, Spearman's correlation between similarity and the raters' order, averaged over raters.

    `rankings` has `query` and `image`, which are rows of `vectors`, `rater`, and `rank` (1 is the most alike).
    A pair's similarity is the larger of the query's cosines upright and `turned`. One that ties all images scores 0.
    """
    queries, positions = np.unique(rankings["query"], return_inverse=True)
    images = unit(vectors)
    cosines = np.maximum(images[queries] @ images.T, unit(turned[queries]) @ images.T)
    pairs = pd.DataFrame({"ours": -cosines[positions, rankings["image"]], "theirs": rankings["rank"].to_numpy()})
    lists = rankings.groupby(["query", "rater"]).ngroup().to_numpy()
    ranks = pairs.groupby(lists).rank()
    ours, theirs = (ranks - ranks.groupby(lists).transform("mean")).to_numpy().T
    both, our_spread, their_spread = (np.bincount(lists, product) for product in (ours * theirs, ours**2, theirs**2))
    correlations = np.where(their_spread > 0, both / np.sqrt(our_spread * their_spread).clip(1e-12), np.nan)
    query_of_list = rankings["query"].groupby(lists).first().to_numpy()
    return pd.Series(correlations).groupby(query_of_list).mean().dropna()
