"""The tiles that the report of `run` shows beside each virtual one."""

import numpy as np
import pandas as pd

from vbiopsy.apps.study.run.histology_stage import GALLERY_FILE, SAMPLE_FILE, Targets
from vbiopsy.apps.study.run.nearest_tiles import nearest_tiles
from vbiopsy.runs.resume import Entry


def targets_of(folder, tiles, synthetic=(), bags=()):
    for patient, vectors in tiles.items():
        (folder / patient).mkdir()
        np.save(folder / patient / SAMPLE_FILE, np.array(vectors, float))
        shown = np.array(vectors, float)[: 0 if patient in bags else None]
        pictures = (np.frombuffer(f"{patient}{n}".encode(), np.uint8) for n in range(len(shown)))
        np.savez(
            folder / patient / GALLERY_FILE,
            *pictures,
            vectors=shown,
            synthetic=np.full(len(shown), patient in synthetic),
        )
    return Targets({patient: Entry(folder / patient) for patient in tiles}, {})


def shown(targets, **predicted):
    found = nearest_tiles(pd.DataFrame(predicted).T, targets)
    return {patient: [tile.webp.decode() for tile in tiles] for patient, tiles in found.items()}


TILES = {"a": [[1, 0], [1, 0.1]], "b": [[0, 1], [1, 0.3], [1, 0.4]], "c": [[1, 1]], "d": [[-1, 1]]}


def test_the_best_tile_of_each_other_patient_is_shown_by_the_predicted_vector(tmp_path):
    found = shown(targets_of(tmp_path, TILES), a=[1, 0], d=[1, 0], unpaired=[-1, 0.9])

    assert found == {"a": ["b1", "c0"], "d": ["a0", "b1"], "unpaired": ["d0", "b0"]}


def test_a_patients_own_tissue_under_another_name_is_not_shown(tmp_path):
    targets = targets_of(tmp_path, TILES | {"twin": [[1, 0.1 + 1e-7], [1, 0.05]]}, bags=["a"])

    assert shown(targets, a=[1, 0]) == {"a": ["b1", "c0"]}


def test_drawn_tiles_are_not_shown_where_there_are_real_ones(tmp_path):
    assert shown(targets_of(tmp_path, TILES, synthetic=["a", "b"]), x=[1, 0]) == {"x": ["c0", "d0"]}


def test_bags_give_nothing_to_show(tmp_path):
    assert shown(targets_of(tmp_path, TILES, bags=TILES), a=[1, 0]) == {}
