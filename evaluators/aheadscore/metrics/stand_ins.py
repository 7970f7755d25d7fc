"""Stand-ins for a block of rows: one that a term cannot write to, and one that finds out what a term reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import numpy as np

from aheadscore.blocks import Array
from aheadscore.errors import InputError


class ReadOnly:
    """What a user's term gets. Other metrics and the user's own table share these arrays."""

    def __init__(self, rows: Any, columns: Collection[str]) -> None:
        self._rows, self._columns = rows, columns

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._rows, name)
        if isinstance(found, Mapping):
            return MappingProxyType({key: _locked(values) for key, values in found.items()})
        return _locked(found) if isinstance(found, np.ndarray) else found

    def __getitem__(self, column: str) -> Array:
        if column not in self._columns:
            raise InputError(f"A metric reads rows[{column!r}], so it must declare it: columns=[{column!r}].")
        return _locked(self._rows[column])

    def __len__(self) -> int:
        return len(self._rows)


def values_of_own(term: Callable[[Any], Array], name: str, rows: Any, columns: Collection[str]) -> Array:
    """What a user's term gives for some rows, once it is clear that this is a number for each."""
    try:
        values = np.asarray(term(ReadOnly(rows, columns)))
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise InputError(
            f"The term {name!r} writes into its rows, which are read-only because other metrics share them. "
            "Make a new array, as np.where(...) and rows.error.copy() do."
        ) from None
    if values.shape != (len(rows),) or values.dtype.kind not in "biuf":
        raise InputError(
            f"The term {name!r} must give one number for each row, and gave shape {values.shape} of {values.dtype}."
        )
    return values


def _locked(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


class _Recorder:
    """One made-up row."""

    def __init__(self) -> None:
        self.read: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        self.read.add(name)
        if name == "quantiles":
            return defaultdict(lambda: np.ones(1))
        return np.ones((1, 1) if name == "draws" else 1, bool if name == "predicted" else None)

    def __getitem__(self, column: str) -> Array:
        return np.ones(1)

    def __len__(self) -> int:
        return 1


def quantities_read(terms: Iterable[Callable[[Any], Array]]) -> set[str]:
    recorder = _Recorder()
    for term in terms:
        with np.errstate(all="ignore"), suppress(Exception):  # it may not work on a made-up row
            term(recorder)
    return recorder.read
