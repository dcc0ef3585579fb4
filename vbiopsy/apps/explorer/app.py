"""The routes. No address names a file: pictures come inside the answers, and the page's files are a fixed list."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import TypeVar

from isal import igzip
from pydantic import Field, ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from vbiopsy.apps.explorer.bench import Question
from vbiopsy.apps.explorer.explorer import MAX_IMAGE_MB, Explorer
from vbiopsy.apps.explorer.framing import Framing
from vbiopsy.apps.explorer.review.decisions import Undo, Verdict
from vbiopsy.apps.explorer.review.pointing import Pointed
from vbiopsy.apps.explorer.review.reviewer import CaseQuestion, Ray
from vbiopsy.apps.explorer.review.scan import PlaneQuestion
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings, explain

STATIC = Path(__file__).parent / "static"
MAX_QUESTION_BYTES = 10**6
# Not `mimetypes`, which on Windows may call a script plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

Asked = TypeVar("Asked", bound=Settings)


class _Name(Settings):
    name: str


class _Search(Settings):
    where: dict[str, str] = Field(default_factory=dict)
    row: int = -1
    framing: Framing = Framing()


def make_app(explorer: Explorer, networks: Executor) -> Starlette:
    """`networks` runs whatever needs one, so that stepping through patients never waits for a tile."""
    routes = [_file(path) for path in STATIC.iterdir() if path.suffix in _MEDIA_TYPES]
    routes.append(_question("overview", Settings, lambda _: explorer.overview))
    book = explorer.book
    if book:
        routes.append(_question("patient", _Name, lambda asked: explorer.patient(book, asked.name)))
    reviewer = explorer.reviewer
    if reviewer:
        routes += [
            _question("queue", Settings, lambda _: reviewer.queue()),
            _question("case", CaseQuestion, reviewer.case),
            _question("plane", PlaneQuestion, reviewer.plane),
            _question("brightest", Ray, reviewer.brightest),
            _question("segment", Pointed, reviewer.segment, networks),
            _question("decide", Verdict, reviewer.decisions.decide),
            _question("undo", Undo, reviewer.decisions.undo),
        ]
    bench = explorer.bench
    if bench:
        routes += [
            _question("sliders", Question, bench.sliders, networks),
            _question("draw", Question, bench.draw, networks),
            _question("scores", Question, bench.score, networks),
            _image("tile", lambda content, asked: bench.read_tile(content, asked.framing), networks),
        ]
    finder = explorer.finder
    if finder:
        routes += [
            _image("similar", lambda content, asked: finder.like_image(content, asked.framing, asked.where), networks),
            _question("neighbors", _Search, lambda asked: finder.like_row(asked.row, asked.where), networks),
        ]
    app = Starlette(routes=routes)
    app.router.redirect_slashes = False
    return app


def _file(path: Path) -> Route:
    content = path.read_bytes()

    async def send(_: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[path.suffix])

    return Route("/" if path.name == "index.html" else f"/{path.name}", send)


def _question(
    name: str, kind: type[Asked], answer: Callable[[Asked], object], executor: Executor | None = None
) -> Route:
    return _post(name, lambda body, _: answer(kind.model_validate_json(body)), executor, MAX_QUESTION_BYTES)


def _image(name: str, answer: Callable[[bytes, _Search], object], executor: Executor) -> Route:
    """The body is the image, so what else is asked comes in the address."""

    def with_search(body: bytes, request: Request) -> object:
        return answer(body, _Search.model_validate_json(request.query_params.get("search", "{}")))

    return _post(name, with_search, executor, MAX_IMAGE_MB * 10**6)


def _post(name: str, answer: Callable[[bytes, Request], object], executor: Executor | None, most_bytes: int) -> Route:
    async def respond(request: Request) -> Response:
        try:
            found = await asyncio.get_running_loop().run_in_executor(executor, answer, await request.body(), request)
        except ValidationError as error:
            return PlainTextResponse(f"the question is malformed ({explain(error)}); reload the page", 400)
        except (InputError, OSError, ClientDisconnect) as error:
            return PlainTextResponse(str(error), 400)
        if isinstance(found, bytes):  # packed for the sake of a tunnel
            return Response(igzip.compress(found, 1), 200, {"Content-Encoding": "gzip"}, "application/octet-stream")
        return Response(to_json(found, inf_nan_mode="null"), media_type="application/json")

    return Route(f"/api/{name}", respond, methods=["POST"], max_body_size=most_bytes)
