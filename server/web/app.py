"""Puts the REST API and the console together."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from nicegui import ui
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ... import __version__
from ...core.errors import InvalidInput, RingfenceError
from ...core.home import Home
from ...graph.neo4j_server import Neo4jAddress
from .. import request_log, wire
from . import login, rest
from .backend import Backend, NotLoggedIn
from .openapi import Problem
from .pages import case, intel, models, overview, queue, staff  # noqa: F401 (they register themselves)

_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
}
_HEADERS = {
    # Vue compiles its templates in the page, so scripts cannot be held tighter. Nothing loads from elsewhere.
    "content-security-policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_RECONNECT_SECONDS = 30  # a phone's connection comes and goes


class _SafeHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await self.app(scope, receive, with_headers)


class _RequestIds:
    """Returns each request's id, passes it on to gRPC, and logs those that fail."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        id, status, fault = request_log.request_id(Headers(scope=scope).get(request_log.HEADER)), 0, None

        async def with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, MutableHeaders(scope=message)[request_log.HEADER] = message["status"], id
            await send(message)

        token = request_log.current_id.set(id)
        try:
            await self.app(scope, receive, with_id)
        except Exception as error:
            fault = error
            if not status:
                await rest.as_json(Problem("INTERNAL", request_log.apology(id)), 500)(scope, receive, with_id)
        finally:
            request_log.current_id.reset(token)
        if fault or status >= 400:
            route = getattr(scope.get("route"), "path", "")  # the pattern: the path itself holds ids
            request_log.log_failure(id, route, str(status), fault)


async def _problem(request: Request, error: Any) -> Response:
    if isinstance(error, RequestValidationError):
        error = InvalidInput(str(error.errors()[0]["loc"][-1]), error.errors()[0]["msg"])
    code = "UNAUTHENTICATED" if isinstance(error, NotLoggedIn) else wire.code_of(error).name
    problem = Problem(code, wire.message_of(error, request.app.state.backend.cards))
    response = rest.as_json(problem, _STATUSES.get(code, 400))
    response.headers.update({"www-authenticate": "Bearer"} if code == "UNAUTHENTICATED" else {})
    response.headers.update({"retry-after": "1"} if code == "RESOURCE_EXHAUSTED" else {})
    return response


def build_app(home: Home, neo4j: Neo4jAddress) -> FastAPI:
    """Once in a process: NiceGUI keeps its pages globally."""
    # FastAPI's own pages for browsing the schema load their scripts from a CDN.
    app = FastAPI(title="Ringfence", version=__version__, openapi_url="/v1/openapi.json", docs_url=None, redoc_url=None)
    app.state.backend = backend = Backend(home, neo4j)
    app.include_router(rest.router)
    schema = app.openapi()
    schema["components"]["schemas"] = rest.schemas.components
    for operation in (operation for path in schema["paths"].values() for operation in path.values()):
        operation["responses"].pop("422", None)
    for kind in (RingfenceError, RequestValidationError):
        app.add_exception_handler(kind, _problem)
    app.add_middleware(_RequestIds)
    app.add_middleware(_SafeHeaders)
    login.mount(backend)
    ui.run_with(
        app,
        title="Ringfence",
        favicon=Path(__file__).with_name("logo.svg").read_text(),
        language="en-US",
        tailwind=False,
        binding_refresh_interval=None,
        reconnect_timeout=_RECONNECT_SECONDS,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    return app
