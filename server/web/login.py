"""The console's log-in. The browser holds a random token, and the key stays in this process's memory."""

import secrets
import time
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qs, quote

import jinja2
from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from nicegui import app

from ...core.errors import Forbidden
from .backend import INVESTIGATE, Backend, Caller, NotLoggedIn

SESSION_SECONDS = 12 * 3600
_LONGEST_FORM = 4096
_HERE = Path(__file__).parent
_PAGE = jinja2.Template((_HERE / "login.html").read_text(encoding="utf-8"), autoescape=True)


class Visit:
    """One log-in."""

    def __init__(self, caller: Caller) -> None:
        self._caller, self.ends = caller, time.time() + SESSION_SECONDS
        self.name, self.backend = caller.key.name, caller.backend

    def caller(self) -> Caller:
        if time.time() >= self.ends:
            raise NotLoggedIn("This log-in has ended")
        return self._caller.again()


_visits: dict[str, Visit] = {}


def _cookie(request: Request) -> str:
    """Browsers share cookies among a host's ports, and each home has a port of its own."""
    return f"ringfence-{request.scope['server'][1]}"


async def _visit_of(request: Request) -> Visit:
    try:
        (visit := _visits[request.cookies[_cookie(request)]]).caller()
    except KeyError, Forbidden:
        wanted = request.url.path + f"?{request.url.query}" * bool(request.url.query)
        raise HTTPException(303, headers={"location": f"/login?next={quote(wanted, safe='')}"}) from None
    return visit


Visitor = Annotated[Visit, Depends(_visit_of)]


def mount(backend: Backend) -> None:
    @app.get("/style.css")
    def style() -> Response:
        return FileResponse(_HERE / "style.css")

    @app.get("/logo.svg")
    def logo() -> Response:
        return FileResponse(_HERE / "logo.svg")

    @app.get("/login")
    def ask() -> Response:
        return HTMLResponse(_PAGE.render(problem=""))

    @app.post("/login")
    async def log_in(request: Request, next: str = "/") -> Response:
        length = request.headers.get("content-length", "")
        form = await request.body() if length.isdecimal() and int(length) <= _LONGEST_FORM else b""
        try:
            visit = Visit(backend.permitted(parse_qs(form.decode("latin-1")).get("key", [""])[0].strip(), INVESTIGATE))
        except Forbidden as error:
            return HTMLResponse(_PAGE.render(problem=error), 401 if isinstance(error, NotLoggedIn) else 403)
        for token in [token for token, old in _visits.items() if old.ends < time.time()]:
            del _visits[token]
        _visits[token := secrets.token_urlsafe(32)] = visit
        is_own = next.startswith("/") and (next[1:2].isalpha() or next == "/")
        response = RedirectResponse(next if is_own else "/", 303)
        secure = request.url.scheme == "https"
        response.set_cookie(_cookie(request), token, SESSION_SECONDS, httponly=True, samesite="lax", secure=secure)
        return response

    @app.post("/logout")
    async def log_out(request: Request) -> Response:
        if visit := _visits.pop(request.cookies.get(_cookie(request), ""), None):
            visit.ends = 0
        return RedirectResponse("/login", 303)
