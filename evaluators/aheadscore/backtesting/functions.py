"""Functions and pyfuncs, which take the user's own table and may answer in any shape."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

import numpy as np

from aheadscore.backtesting.cut import Cut
from aheadscore.backtesting.loop import Call
from aheadscore.backtesting.outputs import Labelled, by_label, is_bare
from aheadscore.errors import InputError, listing


class FunctionModel:
    def __init__(self, call: Call, labels: Sequence[str], told_horizon: bool) -> None:
        self._call, self._labels, self._told_horizon = call, labels, told_horizon
        self._follows_rows = False

    def __call__(self, cut: Cut) -> Labelled:
        try:
            output = self._call("forecast", cut.shown(), horizon=cut.horizon)
            labelled = by_label(output, self._labels, cut, self._told_horizon)
        except Exception as error:
            if not self._told_horizon:
                error.add_note("The model's signature has no param named horizon, so it was not told the horizon.")
            raise
        if len(cut.future) > cut.horizon and not self._follows_rows and is_bare(output, cut.history):
            self._check_order(cut, labelled)
        return labelled

    def _check_order(self, cut: Cut, labelled: Labelled) -> None:
        """Bare values for several series are in the order of the rows only if they move when the rows do."""
        moved = copy(cut)
        moved.future = np.roll(cut.future, cut.horizon)
        output = self._call("forecast", moved.shown(), horizon=cut.horizon)
        again = by_label(output, self._labels, moved, self._told_horizon)
        for label, forecasts in labelled.items():
            for name, values in forecasts.items():
                if not np.allclose(values, again[label][name], rtol=1e-6, atol=0, equal_nan=True):
                    raise InputError(
                        "The model returned bare values for several series, and they do not follow the order of the "
                        f"rows that it was given. Return {listing([*cut.history.series, cut.history.time])} with them."
                    )
                # Series with the same forecasts would pass in any order.
                self._follows_rows |= not np.array_equal(values[cut.future], values[moved.future], equal_nan=True)
