"""Choosing among the variants of a descriptor without seeing the patient on whom the choice is judged."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from vbiopsy.apps.search.index.evaluation import label_matches, rank_agreement
from vbiopsy.stats.nearest import unit


def matches_by_nested_choice(
    variants: Mapping[str, tuple[np.ndarray, np.ndarray]], labels: np.ndarray, patients: np.ndarray, k: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`label_matches` for every tile, by the variant that agrees best with the labels among the other patients.

    A variant is each tile's vector upright and turned. The second table has `variant, agreement, chosen`.
    """
    query, image = np.nonzero(patients[:, None] != patients)
    rankings = pd.DataFrame({"query": query, "image": image, "rater": 0, "rank": 1 + (labels[query] != labels[image])})

    def agreements(pairs: pd.DataFrame) -> pd.Series:
        return pd.Series({name: rank_agreement(*views, pairs).mean() for name, views in variants.items()})

    matches, chosen = [], []
    for patient in np.unique(patients):
        chosen.append(agreements(rankings[(patients[query] != patient) & (patients[image] != patient)]).idxmax())
        upright, turned = variants[chosen[-1]]
        matches.append(
            label_matches(unit(upright), labels, patients, np.flatnonzero(patients == patient), k, turned=turned)
        )
    table = agreements(rankings).rename_axis("variant").reset_index(name="agreement")
    return pd.concat(matches), table.assign(chosen=table["variant"].map(chosen.count))
