import shutil
from pathlib import Path

import pytest

import vbiopsy
from tests.support.explorer import Client, small_results
from tests.support.indexes import tiny_index
from tests.support.packs import tiny_pack
from tests.support.reviewing import plain_segmenter, segment, write_patients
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


@pytest.fixture(scope="session")
def segmented(tmp_path_factory):
    root = tmp_path_factory.mktemp("segmented")
    write_patients(root)
    with plain_segmenter():
        return segment(root)


@pytest.fixture
def masks(segmented, tmp_path):
    """A copy of the results of `segment`, whose images stay where they were."""
    with plain_segmenter():
        yield Path(shutil.copytree(segmented, tmp_path / "results"))


@pytest.fixture
def movable(tmp_path):
    """Results of `segment`, beside a cohort table and images of their own."""
    write_patients(tmp_path)
    with plain_segmenter():
        yield segment(tmp_path)


@pytest.fixture
def tab(browser):
    """In every test, no script fails, the policy is never broken, and nothing is asked of another machine."""
    faults, asked = [], []
    with browser.new_context(viewport={"width": 1366, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda event: faults.append(event))
        page.on(
            "console",
            lambda said: said.type == "error" and "Failed to load resource" not in said.text and faults.append(said),
        )
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert faults == []
    assert [url for url in asked if not url.startswith(("http://127.0.0.1:", "data:"))] == []
