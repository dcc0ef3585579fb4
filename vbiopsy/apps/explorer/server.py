"""`vbiopsy explore`: a server on this machine's loopback address, in a thread of its own."""

import secrets
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from vbiopsy.apps.explorer.explorer import Explorer
from vbiopsy.apps.explorer.options import ExploreOptions
from vbiopsy.core.errors import InputError, import_extra
from vbiopsy.runs.command import command

LOOPBACK = "127.0.0.1"


class RunningExplorer:
    """It serves until `stop`, the end of a `with` block, or the end of the program."""

    def __init__(self, explorer: Explorer, listener: socket.socket) -> None:
        import uvicorn

        from vbiopsy.apps.explorer.app import make_app
        from vbiopsy.apps.explorer.guard import Guard

        key = secrets.token_urlsafe(24)
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{LOOPBACK}:{self.port}/#key={key}"
        self.notices = (*explorer.overview.pack_notices, *explorer.overview.study_notices)
        self._explorer = explorer
        self._networks = ThreadPoolExecutor(1)
        config = uvicorn.Config(
            Guard(make_app(explorer, self._networks), key),
            lifespan="off",
            ws="none",
            log_config=None,  # the caller's logging stays as it is
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"RunningExplorer({self.url})"

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)  # on Windows, an endless wait would not hear Ctrl+C

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._networks.shutdown(cancel_futures=True)
        self._explorer.close()


@command
def explore(options: ExploreOptions) -> RunningExplorer:
    """In Python, it returns at once. Open the result's `url` in a browser."""
    for module in ("starlette", "uvicorn"):
        import_extra(module, "explore")
    listener = _listen(options.port or 0)
    try:
        return RunningExplorer(Explorer(options), listener)
    except BaseException:
        listener.close()
        raise


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"port {port} cannot be used ({error.strerror}); choose another, or leave out --port"
        ) from error
    # asyncio does this only for sockets of its own making. Without it, an answer may wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
