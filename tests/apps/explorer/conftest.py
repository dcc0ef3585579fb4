import shutil
from pathlib import Path

import pytest

import vbiopsy
from tests.support.explorer import Client, small_results
from tests.support.indexes import tiny_index
from tests.support.packs import tiny_pack
from vbiopsy.apps.screening.markers import MARKERS_FILE, Marker, Markers
from vbiopsy.apps.search.index.manifest import read_manifest


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("explorer") / "pack", demonstration=True)


@pytest.fixture(scope="session")
def results(pack):
    return small_results(pack.folder.parent, pack)


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    """With a marker whose probability is 0.73 for any image."""
    folder = tiny_index(tmp_path_factory.mktemp("index"))
    space = read_manifest(folder).space
    fitted = {"auroc": 0.8, "ppv": 0.7, "threshold": 0.5, "intercept": 1, "weights": [0] * space.feature_dim}
    Markers(space=space, markers=[Marker(marker="TP53", positive="mutated", cohort="all", **fitted)]).write(
        folder / MARKERS_FILE
    )
    return folder


@pytest.fixture(scope="session")
def running(results, index):
    with vbiopsy.explore(results, index=index) as running:
        yield running


@pytest.fixture
def client(running):
    return Client(running)


@pytest.fixture
def copy(results, tmp_path):
    return Path(shutil.copytree(results, tmp_path / "results"))
