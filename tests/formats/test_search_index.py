from pathlib import Path

import numpy as np
import pytest

from vbiopsy import Searcher
from vbiopsy.histology.pictures import decode_picture

SAMPLE = Path(__file__).parent / "samples/index_v1"


def test_search_index_of_version_1_opens():
    searcher = Searcher(SAMPLE)
    index, (hit,) = searcher.index, searcher.search_row(2).hits

    assert (len(index), index.space.extractor, len(index.probes.zooms)) == (3, "timm:colors", 4)
    np.testing.assert_allclose(index.vectors[2], np.repeat([1, 0, 0], 4) / 2)
    assert (hit.row, hit.slide, hit.patient, hit.center_px) == (0, "Müller 1", "007", (16, 48))
    assert (hit.labels, hit.similarity) == ({"organ": "colon"}, pytest.approx(210 / np.linalg.norm([210, 120, 170])))
    np.testing.assert_allclose(decode_picture(index.picture(1)).mean(axis=(0, 1)), (110, 60, 160), atol=3)
    assert index.picture(2) == b""


def test_markers_of_version_1_open():
    (call,) = Searcher(SAMPLE).markers.predict(np.ones((1, 12)), "colon")

    assert (call.marker, call.positive, call.called, call.auroc, call.ppv) == ("KRAS", "mutated", True, 0.75, 0.5)
    assert call.probability == pytest.approx(1 / (1 + np.exp(-1)))
