"""The pages of an MLflow store: the first page, an evaluated run, and the way to a watched model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from fastapi import Response

from aheadscore.daily.config import Config
from aheadscore.daily.watched import Watched, watched_models
from aheadscore.errors import InputError
from aheadscore.pages.trend import accuracy_words
from aheadscore.results import Report
from aheadscore.tracking.contents import ROWS_FILE, SUMS
from aheadscore.tracking.evaluated import Evaluated, evaluated_runs, find_evaluated
from aheadscore.tracking.server import Server, reach
from aheadscore.ui.address import Address, NotFound
from aheadscore.ui.app import Answer, guarded
from aheadscore.ui.cache import Cache
from aheadscore.ui.model import FROM_SUMS, ModelPage
from aheadscore.ui.narrowing import HeldRows
from aheadscore.ui.page import page
from aheadscore.ui.views import Selection, show

STATES = ("failed", "alert", "waiting", "ok")


def store_pages(connected: Callable[[], AbstractContextManager[Config | None]] = nullcontext) -> Answer:
    """Within `connected`, the environment names the store. If it gives a config, only that one's models are shown."""
    cache = Cache()

    def answer(address: Address, may_mute: bool, form: Mapping[str, str] | None) -> Response:
        def from_store() -> Response:
            with reach(config.browser_url if config else None) as server:
                if address["model"]:
                    model = ModelPage(_model(server, config, address), server, address, cache)
                    return model.show(may_mute) if form is None else model.mute(form)
                if form is not None or (config and address["run"]):
                    raise NotFound("There is no page at this address.")
                return _run_page(server, address, cache) if address["run"] else _first_page(server, config, address)

        with connected() as config:
            return guarded(from_store)  # an error is worded while the password that it may quote is still known

    return answer


def _watched(server: Server, config: Config | None) -> list[Watched]:
    def is_shown(one: Watched) -> bool:
        entry = config and not config.ignores(one.model) and config.model(one.model)
        return config is None or bool(entry and server.full_name(entry.experiment) == server.full_name(one.experiment))

    return sorted(filter(is_shown, watched_models(server)), key=lambda one: (STATES.index(one.state), one.model))


def _model(server: Server, config: Config | None, address: Address) -> Watched:
    for one in _watched(server, config):
        if one.model == address["model"]:
            return one
    raise NotFound(f"No model named {address['model']!r} is watched here.")


def _first_page(server: Server, config: Config | None, address: Address) -> Response:
    models, runs, token = _watched(server, config), list[Evaluated](), None
    if config is None:
        runs, token = evaluated_runs(
            server, {server.full_name(one.experiment) for one in models}, address["page"] or None
        )
    lines = [
        (one, datetime.fromtimestamp(one.run.info.start_time / 1000, UTC), accuracy_words(one.metrics)) for one in runs
    ]
    return page("Models" if config else "Models and runs", Address({}), models=models, runs=lines, older=token)


def _run_page(server: Server, address: Address, cache: Cache) -> Response:
    found = find_evaluated(server, address["run"], address["prefix"])
    key, rows, sums, notes = (found.run.info.run_id, found.prefix), None, None, []
    try:
        if not found.tag("kept_rows"):
            raise InputError(f"This run kept no rows: {found.tag('no_rows') or 'it was not asked to'}.")
        rows = cache.get(("rows", key), lambda: HeldRows(pq.read_table(pa.BufferReader(found.read(server, ROWS_FILE)))))
    except InputError as why:
        sums = cache.get(("sums", key), lambda: Report.from_bytes(found.read(server, SUMS)))
        notes = [f"{why} {FROM_SUMS}"]
    in_mlflow = server.run_link(found.run.info.experiment_id, found.run.info.run_id)
    selection = Selection(rows, sums, address.filters, cache, address["forecast"], notes)
    return show(found.name, address, selection, in_mlflow=in_mlflow)
