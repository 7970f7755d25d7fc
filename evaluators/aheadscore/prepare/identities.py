"""Which series, event and fold each row is of, as codes that all of a call's tables share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aheadscore.blocks import Array
from aheadscore.errors import InputError, listing
from aheadscore.prepare import row_checks
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.lookalikes import naming, without_actuals
from aheadscore.prepare.numbering import encode_distinct
from aheadscore.prepare.remarks import Remark
from aheadscore.prepare.series import encode_series


@dataclass(frozen=True)
class Identities:
    tables: Sequence[pa.Table]
    roles: Sequence[Columns]
    actuals: Columns | None
    """The last of the `roles`, if that is a table of actuals."""

    def series(self) -> tuple[list[Array], pa.Table, Remark | None]:
        """Each table's codes, the ids of the series that have forecasts, and a remark on those that have no actuals.

        A code past those ids is of a series that has only actuals.
        """
        keyed = [(table, roles) for table, roles in zip(self.tables, self.roles, strict=True) if roles.series]
        nameless = [np.zeros(table.num_rows, np.int32) for table in self.tables]
        if not keyed:
            return nameless, pa.table({}), None
        names, forecasts = keyed[0][1].series, len(self.tables) - (self.actuals is not None)
        if any(len(roles.series) != len(names) for _, roles in keyed):
            raise InputError(
                f"Series are told apart by {listing(names)} in only one of the tables. Use the same in both."
            )
        codes, ids = encode_series([[table[name] for name in roles.series] for table, roles in keyed], names)
        by_id = self.actuals is not None and self.actuals.id is not None
        if len(keyed) == len(self.tables):
            used = max(int(series.max(initial=-1)) for series in codes[:forecasts]) + 1
            lacking = () if self.actuals is None else without_actuals(ids, codes[:-1], codes[-1], names)
            return codes, ids.slice(0, used), naming(ids.take(lacking)) if len(lacking) and not by_id else None
        if by_id and all(roles.series for roles in self.roles[:-1]):  # the id is enough to find a label
            return [*codes, nameless[-1]], ids, None
        if by_id and not any(roles.series for roles in self.roles[:-1]):
            return nameless, pa.table({}), None
        if ids.num_rows > 1:
            raise InputError(
                f"One table holds {ids.num_rows:,} series in {listing(names)}, and another has no series column. "
                "Give that column one name in both tables, and pass it as series_col=..."
            )
        return nameless, ids if ids.num_rows else pa.table({}), None

    def events(self) -> list[Array | None]:
        codes, ids = self._encoded([roles.id for roles in self.roles])
        if self.actuals is not None and self.actuals.id and (labelled := codes[-1]) is not None:
            forecast = [own for own in codes[:-1] if own is not None]
            without_actuals(pa.table({"id": ids}), forecast, labelled, [self.actuals.id])
        return codes

    def folds(self) -> list[Array | None]:
        return self._encoded([roles.fold for roles in self.roles])[0]

    def _encoded(self, names: Sequence[str | None]) -> tuple[list[Array | None], pa.Array | None]:
        """Codes for each table that has the column, and the values by code."""
        columns = [(table[name], name) for table, name in zip(self.tables, names, strict=True) if name]
        if not columns:
            return [None] * len(names), None
        for column, name in columns:
            row_checks.ids_are_given(column, name)
        codes, values = encode_distinct([column for column, _ in columns])
        return [codes.pop(0) if name else None for name in names], values


def of_forecasts(series: Sequence[Array], ids: pa.Table, events: Sequence[Array | None]) -> Array | None:
    """Which rows of the last table, the actuals, are of a series and an event that was forecast. None if all are."""
    wanted = series[-1] < ids.num_rows if ids.num_columns and series[-1].max(initial=0) >= ids.num_rows else None
    if events[-1] is None:
        return wanted
    forecast = events[-1] <= max(int(event.max(initial=-1)) for event in events[:-1] if event is not None)
    return forecast if wanted is None else forecast & wanted
