"""Who may ask: this machine's own page, with this launch's key."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel may begin at another.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, a browser sends its own page's Origin as null
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Only GET of the page's own files, which hold no data, needs no key."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app = app
        self._authorization = f"Bearer {key}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = self._objection(scope["method"], Headers(scope=scope))
        await (PlainTextResponse(objection, 403) if objection else self._app)(scope, receive, send_with_headers)

    def _objection(self, method: str, headers: Headers) -> str:
        host = headers.get("host", "")
        if not _LOOPBACK_HOST.fullmatch(host):
            return "the explorer answers only at 127.0.0.1 or localhost; from another device, use an SSH tunnel"
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "the explorer answers only its own page"
        given = headers.get("authorization", "").encode()
        if method != "GET" and not secrets.compare_digest(given, self._authorization):
            return _key_fault(given, self._authorization)
        return ""


def _key_fault(given: bytes, wanted: bytes) -> str:
    """Told from the length alone, which is no secret."""
    if not given.removeprefix(b"Bearer").strip():
        fault = "is missing"
    elif len(given) != len(wanted):
        fault = "is cut off, or has something added"
    else:
        fault = "is an earlier launch's"
    return f"the key {fault}; open the whole address that `vbiopsy explore` printed"
