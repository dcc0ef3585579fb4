"""For each virtual biopsy, the tiles of other patients that are most like it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from vbiopsy.apps.study.report.patients import NearestTile
from vbiopsy.apps.study.run.histology_stage import Targets
from vbiopsy.stats.nearest import nearest, unit

NEAREST, SPARE = 2, 4
SAME_TILE = 1e-4
"""Two vectors that differ by less than this share are one tile's, embedded twice."""


def nearest_tiles(predicted: pd.DataFrame, targets: Targets) -> dict[str, list[NearestTile]]:
    """By cosine to the vector that each tile was drawn from, and one tile a patient.

    That vector is out of fold for a paired patient, so their own histology has no part in the choice. Whoever shares
    a tile with them, as when two rows of a cohort name one slide, is left out as they are.
    """
    stored = {patient: targets.gallery(patient) for patient in targets.entries}
    galleries = {patient: gallery for patient, gallery in stored.items() if gallery.pictures}
    if not galleries:
        return {}
    tiles = [(patient, number) for patient, gallery in galleries.items() for number in range(len(gallery.pictures))]
    vectors = unit(np.concatenate([gallery.vectors for gallery in galleries.values()]))
    synthetic = np.concatenate([gallery.synthetic for gallery in galleries.values()])
    owners, names = pd.factorize(np.array([patient for patient, _ in tiles], object))
    usable = synthetic == synthetic.all()  # drawn tiles serve only where there are no others
    found = {}
    for patient, vector in zip(predicted.index, predicted.to_numpy(), strict=True):
        own = [targets.samples([patient])[patient], stored[patient].vectors] if patient in stored else []
        hits = nearest(vectors, vector[None], NEAREST + SPARE, usable & (names != patient)[owners], owners)
        found[patient] = [
            NearestTile(other, float(similarity), galleries[other].pictures[number], bool(synthetic[row]))
            for row, similarity in zip(hits.rows, hits.similarities, strict=True)
            for other, number in [tiles[row]]
            if not any(_share_a_tile(ours, galleries[other].vectors) for ours in own)
        ][:NEAREST]
    return found


def nearest_table(found: Mapping[str, list[NearestTile]]) -> pd.DataFrame:
    rows = [
        (patient, rank, tile.patient, tile.similarity, tile.synthetic)
        for patient, tiles in found.items()
        for rank, tile in enumerate(tiles, start=1)
    ]
    return pd.DataFrame(rows, columns=["patient", "rank", "nearest_patient", "similarity", "synthetic"])


def _share_a_tile(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return bool((np.abs(ours[:, None] - theirs).sum(axis=2) <= SAME_TILE * np.abs(theirs).sum(axis=1)).any())
