import socket

import pytest


@pytest.fixture(autouse=True, scope="module")
def _loopback_only():
    """No test here may reach the real buckets, whatever the code under test does."""
    resolve = socket.getaddrinfo

    def guarded(host, *rest, **keywords):
        assert host == "127.0.0.1", f"{host} was looked up"
        return resolve(host, *rest, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", guarded)
        yield
