import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the real `data/` and the published-format `fixtures/`."""
    folder = Path(os.environ.get("VBIOPSY_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        reason = f"no test data in {folder}; set VBIOPSY_TEST_DATA"
        pytest.fail(reason) if os.environ.get("VBIOPSY_REQUIRE_TEST_DATA") else pytest.skip(reason)
    return folder.resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    """No test sees or changes the packs that the user has installed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VBIOPSY_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="module")
def browser():
    from tests.support.explorer import chromium, find_chromium

    if not find_chromium():
        reason = "chromium is not on PATH"
        pytest.fail(reason) if os.environ.get("VBIOPSY_REQUIRE_TEST_DATA") else pytest.skip(reason)
    with chromium() as browser:
        yield browser
