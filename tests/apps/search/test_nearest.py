"""The shortlist against brute force. Its sizes are scaled down with the index."""

import sys

import numpy as np
import pytest

from tests.support.indexes import vector_index
from vbiopsy.apps.search.index.index import CODES_FILE, Index
from vbiopsy.core.errors import InputError
from vbiopsy.stats import nearest
from vbiopsy.stats.shortlist import Codes

TILES_A_SLIDE = 100


@pytest.fixture(autouse=True)
def _small_shortlist(monkeypatch):
    for name, value in {"EXACT_ROWS": 300, "SHORTLIST": 200, "TRUSTED": 20}.items():
        monkeypatch.setattr(nearest, name, value)


def simulated(seed, slides):
    rng = np.random.default_rng(seed)
    spread = rng.normal(size=(slides, 1, 48)) + rng.normal(size=(slides, TILES_A_SLIDE, 48))
    return nearest.unit((1 + spread / np.sqrt(np.arange(1, 49))).reshape(-1, 48))


@pytest.fixture
def index(tmp_path):
    return vector_index(tmp_path, simulated(0, 40), TILES_A_SLIDE)


QUERIES = simulated(1, 30)[::TILES_A_SLIDE]


def brute_force(index, views, allowed):
    return np.where(allowed, (index.vectors @ views.T).max(axis=1), -np.inf)


@pytest.mark.parametrize("where", [None, {"third": "1"}, {"third!": "1"}])
def test_the_shortlist_finds_the_true_neighbors_within_a_filter(index, where):
    allowed, recalls = index.catalog.allowed(where), []
    for views in QUERIES.reshape(-1, 2, 48):
        truth = brute_force(index, views, allowed)
        found = index.nearest(views, 10, allowed, one_a_slide=False)
        np.testing.assert_allclose(found.similarities, truth[found.rows], atol=1e-6)
        recalls.append(np.isin(found.rows, np.argsort(-truth)[:10]).mean())

    assert index.codes is not None
    assert np.mean(recalls) > 0.97


def test_a_selective_filter_is_exact_however_far_its_tiles_are(index):
    allowed = index.catalog.allowed({"Slide": ["S3", "s7"], "third": "0"})

    found = index.nearest(-index.vectors[[300]], 10, allowed, one_a_slide=False)

    assert np.flatnonzero(allowed).tolist() == list(range(300, 400))
    assert found.rows.tolist() == np.argsort(-brute_force(index, -index.vectors[[300]], allowed))[:10].tolist()


def test_one_hit_a_slide_goes_on_past_slides_that_fill_the_shortlist(index):
    allowed, query = index.catalog.allowed(None), index.vectors[[5]]
    truth = brute_force(index, query, allowed).reshape(-1, TILES_A_SLIDE)
    best = truth.argmax(axis=1) + TILES_A_SLIDE * np.arange(40)

    found = index.nearest(query, 100, allowed)

    assert sorted(found.rows // TILES_A_SLIDE) == list(range(40))
    assert np.isin(found.rows, best).mean() > 0.9
    assert (np.diff(found.similarities) <= 0).all()


def test_filters_that_name_nothing_are_refused(index):
    with pytest.raises(InputError, match=r"third '7' .*0, 1, 2"):
        index.catalog.allowed({"third": "7"})
    with pytest.raises(InputError, match="no column 'organ'"):
        index.catalog.allowed({"organ": "colon"})


def test_stored_codes_are_used_unless_damaged_or_out_of_date(index, tmp_path_factory, monkeypatch):
    path, other = index.folder / CODES_FILE, vector_index(tmp_path_factory.mktemp("other"), simulated(2, 40), 100)
    stored = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Codes, "of", None)
        np.testing.assert_array_equal(Index(index.folder).codes.codes, index.codes.codes)

    for content in stored[:-5000] + bytes(5000), stored[:100], (other.folder / CODES_FILE).read_bytes():
        path.write_bytes(content)
        np.testing.assert_array_equal(Index(index.folder).codes.codes, index.codes.codes)


def test_codes_are_as_readable_as_the_rest_of_the_index(index):
    assert (index.folder / CODES_FILE).stat().st_mode == (index.folder / "index.json").stat().st_mode


def test_where_faiss_is_unsafe_it_is_never_loaded_and_search_is_exact(tmp_path, monkeypatch):
    monkeypatch.setattr("vbiopsy.apps.search.index.index.FAISS_IS_SAFE", False)
    monkeypatch.setitem(sys.modules, "faiss", None)
    index = vector_index(tmp_path, simulated(0, 40), TILES_A_SLIDE)
    allowed = index.catalog.allowed(None)

    found = index.nearest(QUERIES[:1], 10, allowed, one_a_slide=False)

    assert found.rows.tolist() == np.argsort(-brute_force(index, QUERIES[:1], allowed))[:10].tolist()
