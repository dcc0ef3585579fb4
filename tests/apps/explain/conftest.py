import pytest

from tests.support.explain import painting_pack


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    return painting_pack(tmp_path_factory.mktemp("painter"))
