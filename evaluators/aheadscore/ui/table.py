"""The pages of one table, which need no MLflow."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
from fastapi import Response

from aheadscore.ui.address import Address, NotFound
from aheadscore.ui.app import Answer
from aheadscore.ui.cache import Cache
from aheadscore.ui.narrowing import HeldRows
from aheadscore.ui.views import Selection, show


def table_pages(table: pa.Table, title: str) -> Answer:
    rows, cache = HeldRows(table), Cache()

    def answer(address: Address, may_mute: bool, form: Mapping[str, str] | None) -> Response:
        if form is not None or address["run"] or address["model"]:
            raise NotFound("These pages show one table. For models and runs, start `aheadscore ui` with no table.")
        return show(title, address, Selection(rows, None, address.filters, cache, address["forecast"]))

    return answer
