import os

import pytest

from tests.support.explorer import chromium, find_chromium
from tests.support.packs import tiny_pack


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        reason = "chromium is not on PATH"
        pytest.fail(reason) if os.environ.get("VBIOPSY_REQUIRE_TEST_DATA") else pytest.skip(reason)
    with chromium() as browser:
        yield browser
