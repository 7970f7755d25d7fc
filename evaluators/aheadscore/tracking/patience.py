"""Waiting for a server that is busy. MLflow has one number of retries, for that and for a server that is down."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

PAUSES = (1, 2, 4, 8, 15, 30, 30)
"""Seconds."""
_BUSY = re.compile(r"too many 429 error|429 Client Error|error code 429|REQUEST_LIMIT_EXCEEDED")

T = TypeVar("T")


def is_busy(error: BaseException) -> bool:
    """Whether the server has refused a request only because it gets too many."""
    return bool(_BUSY.search(f"{getattr(error, 'error_code', '')} {error}"))


def patient(client: T) -> T:
    """The same client, but a call that finds the server busy is made again, for a minute and a half."""
    return cast(T, _Patient(client))


class _Patient:
    def __init__(self, client: object) -> None:
        self._client = client

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._client)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        return partial(_call, found) if callable(found) else found


def _call(method: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    for pause in PAUSES:
        try:
            return method(*args, **kwargs)
        except Exception as error:
            if not is_busy(error):
                raise
        time.sleep(pause)
    return method(*args, **kwargs)
