"""The web app: who is let in, what a browser may do with a page, and the one thread that answers."""

from __future__ import annotations

import asyncio
import gc
import logging
import socket
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qsl

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException

from aheadscore.errors import InputError, TemporaryError
from aheadscore.scrubbing import scrub
from aheadscore.ui.address import Address
from aheadscore.ui.page import page

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
LOOPBACK = "127.0.0.1"
_TITLE = "This page cannot be shown"
_WORKER = ThreadPoolExecutor(1, "aheadscore-ui")
"""MLflow's credentials are in the process's environment while a request is answered, so requests take turns.
Those that wait hold none of the web server's own threads."""

Answer = Callable[[Address, bool, Mapping[str, str] | None], Response]
"""It is given the address, whether the visitor may mute, and the form if one was posted."""


def on_loopback(request: Request) -> bool:
    """True, as whoever can reach the port may mute. Any other name for it is another site's, pointed at loopback."""
    if request.headers.get("host", "").lower().rsplit(":", 1)[0] not in (LOOPBACK, "localhost"):
        raise HTTPException(403, f"These pages answer only to {LOOPBACK} and localhost.")
    return True


def create_app(answer: Answer, admit: Callable[..., bool] = on_loopback) -> FastAPI:
    """`admit` is a FastAPI dependency that refuses a visitor, or says whether they may mute."""
    app = FastAPI(openapi_url=None, exception_handlers={HTTPException: _refusal})

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def respond(request: Request, path: str, may_mute: bool = Depends(admit)) -> Response:
        form = None
        if path:
            raise HTTPException(404, "There is no page at this address.")
        if request.method == "POST":
            if not _from_this_site(request.headers):
                raise HTTPException(403, "A change must come from these pages themselves.")
            if not may_mute:
                raise HTTPException(403, "Muting takes the right to edit the DAG.")
            form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        query = request.scope["query_string"].decode(errors="replace")
        work = _WORKER.submit(guarded, lambda: answer(Address.parse(query), may_mute, form))
        response = await asyncio.wrap_future(work)
        response.headers.update(HEADERS)
        return response

    return app


def guarded(work: Callable[[], Response]) -> Response:
    """Any error becomes a page that has no traceback and no secret."""
    try:
        return work()
    except Exception as error:
        if not isinstance(error, InputError | TemporaryError):
            logging.getLogger(__name__).error("%s", scrub(traceback.format_exc()))
        return page(_TITLE, Address({}), error)


async def _refusal(request: Request, refusal: Any) -> Response:
    home = f"{request.scope.get('root_path', '')}/"
    return Response(
        page(_TITLE, Address({}), InputError(refusal.detail), home=home).body, refusal.status_code, HEADERS, "text/html"
    )


def _from_this_site(headers: Mapping[str, str]) -> bool:
    """A browser says where a request comes from: in Sec-Fetch-Site on HTTPS and loopback, and else in Origin."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    return headers.get("origin", "").partition("://")[2] == headers.get("host")


def serve(answer: Answer, listener: socket.socket) -> None:
    gc.freeze()  # or each request to a store pays a fifth of a second to look for garbage among MLflow's modules
    uvicorn.Server(uvicorn.Config(create_app(answer), log_level="warning", proxy_headers=False)).run([listener])
