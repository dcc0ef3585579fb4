import pytest

from tests.support.zenodo import serve_zenodo
from vbiopsy.core.errors import InputError


@pytest.fixture
def offline(monkeypatch):
    """The extractors' weights are not at hand, and no hub is asked for them."""

    def absent(repository, *filenames):
        raise InputError(f"{repository} is not cached")

    monkeypatch.setattr("vbiopsy.histology.extractors.networks.hub_file", absent)


@pytest.fixture
def zenodo(monkeypatch, tmp_path, offline):
    with serve_zenodo() as served:
        monkeypatch.setenv("VBIOPSY_ZENODO_URL", served.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("VBIOPSY_HOME", str(tmp_path / "home"))
        monkeypatch.setattr("vbiopsy.packs.zenodo.RETRY_PAUSES_S", (0, 0))
        yield served
