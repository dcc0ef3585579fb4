import shutil
from pathlib import Path

import pytest

import vbiopsy
from tests.support.explorer import Client, small_results
from tests.support.indexes import tiny_index
from tests.support.packs import tiny_pack


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("explorer") / "pack", demonstration=True)


@pytest.fixture(scope="session")
def results(pack):
    return small_results(pack.folder.parent, pack)


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    return tiny_index(tmp_path_factory.mktemp("index"))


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
