"""The live pages' templates, which build on those of the files."""

from __future__ import annotations

from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, PackageLoader

from aheadscore.errors import InputError, TemporaryError, describe
from aheadscore.pages.rendering import TEMPLATES
from aheadscore.pages.states import mute_of, status_of
from aheadscore.ui.address import Address, NotFound

_LIVE = TEMPLATES.overlay(loader=ChoiceLoader([PackageLoader("aheadscore.ui"), PackageLoader("aheadscore.pages")]))
_LIVE.globals = {**TEMPLATES.globals, "mute_of": mute_of, "status_of": status_of}
_STATUSES = {NotFound: 404, TemporaryError: 503, InputError: 400, Exception: 500}


def page(title: str, address: Address, error: Exception | None = None, **parts: Any) -> HTMLResponse:
    """A page with those of its sections whose parts are given. An error takes the report's place."""
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 200)
    context = {"title": title, "address": address, "problem": error and describe(error)}
    return HTMLResponse(_LIVE.get_template("live.html").render(context | parts).encode(errors="replace"), status)
