"""From a schedule and a model's traits to the origins at which it is fitted and asked."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.backtesting.cut import Cut
from aheadscore.backtesting.history import History
from aheadscore.backtesting.origins import covered_span, planned_origins
from aheadscore.backtesting.schedule import Covering, Schedule
from aheadscore.errors import InputError, NoForecasts, plural


def refit_of(schedule: Schedule, traits: Mapping[str, Any]) -> int | None:
    """At every how many origins a copy of the model is fitted: 0 for the first alone, and None for never."""
    if not traits["can_fit"] or (traits["is_fitted"] and not schedule.refit):
        return None
    every = 1 if schedule.refit is None else int(schedule.refit)
    if every != 1 and not traits["rolls"]:
        raise InputError("This model cannot take new history, so it must be fitted at every origin: refit=True.")
    return every


def check_applies(schedule: Schedule, traits: list[Mapping[str, Any]]) -> None:
    """Refuse an argument that none of the models can honour."""
    if schedule.refit and not any(own["can_fit"] for own in traits):
        raise InputError(
            "refit needs a model of a library that aheadscore can fit, and this one can only be asked for forecasts. "
            "Leave it out. A function that fits its own model does so at every origin."
        )
    if schedule.lags and not any(own["takes_lags"] for own in traits):
        raise InputError("lags is for a regressor, and this model takes the history itself. Leave it out.")
    if schedule.window and any(own["remembers"] and refit_of(schedule, own) is None for own in traits):
        raise InputError("This model goes on from all that it was fitted on, so window needs refit=True or a number.")


class Plan:
    """`end` is where the model's training ended, if it is used as it was fitted and that is known."""

    def __init__(
        self,
        history: History,
        schedule: Schedule,
        covering: Covering | None,
        traits: Mapping[str, Any],
        end: int | None,
    ) -> None:
        self._history, self._gap, self._refit = history, schedule.gap, refit_of(schedule, traits)
        self._memory, self.horizon = _memory(history, schedule, covering), schedule.horizon
        self.one_origin = self._refit is None and not traits["rolls"]
        self.notes: list[str] = []
        if self.one_origin:
            self._from_training(end, covering)
        else:
            self._roll(schedule, covering, earliest=None if traits["rewinds"] else end)
        later = history.has_actual & (history.positions > self.origins[0])
        if not covering and (ended := history.count - len(pd.unique(history.codes[later]))):
            self.notes.append(
                f"Not scored: {ended:,} of {history.count:,} series, with no actual after the first origin, "
                f"{history.clock.text(self.origins[0])}. All series share the origins."
            )

    def cuts(self) -> Iterator[Cut]:
        for number, origin in enumerate(self.origins.tolist()):
            fit = self._refit is not None and number % (self._refit or len(self.origins)) == 0
            yield Cut(self._history, origin, self.horizon, self._memory, self._gap, fit)

    @property
    def last_scored(self) -> int:
        """The position of the last forecast that can have an actual."""
        return min(self._history.end, int(self.origins[-1]) + (self._gap + self.horizon) * self._history.clock.width)

    def _roll(self, schedule: Schedule, covering: Covering | None, earliest: int | None) -> None:
        """A model counts its steps from the last actual that it is given, so that is what an origin must be."""
        planned = planned_origins(self._history, schedule, covering)
        origins = self._history.latest_actual(planned)
        if moved := int(np.count_nonzero(origins != planned)):
            self.notes.append(
                f"The history has no actual at {plural(moved, 'origin')}, "
                "so the last one before the gap was used instead."
            )
        self.origins = np.unique(origins)
        if earliest is not None and (early := int(np.count_nonzero(self.origins < earliest))):
            why = f"The model cannot go back before the end of its training, {self._history.clock.text(earliest)}"
            if early == len(self.origins):
                raise NoForecasts(f"{why}, and every origin lies before that. Give a longer history, or refit=True.")
            self.origins = self.origins[early:]
            self.notes.append(f"{why}, which left out {plural(early, 'origin')}.")

    def _from_training(self, end: int | None, covering: Covering | None) -> None:
        history, clock = self._history, self._history.clock
        if end is None:
            raise InputError(
                "This model can forecast only from the end of its training. Say when that was: train_end=..."
            )
        last = covered_span(history, covering)[1] - 1 if covering else history.end
        if end + self._gap * clock.width >= min(history.end, last):
            raise NoForecasts(
                f"The model cannot take new history, and was trained up to {clock.text(end)}. No actual comes after "
                "that, so nothing can be scored. Give a longer history, or fit it again at each origin: refit=True."
            )
        self.origins = np.array([end])
        self.notes.append(
            "The model cannot take new history, so it is scored from one origin: "
            f"the end of its training, {clock.text(end)}."
        )
        if covering:  # it is as far ahead as the days are
            self.horizon = max((last - end) // clock.width - self._gap, 1)


def _memory(history: History, schedule: Schedule, covering: Covering | None) -> int | None:
    """How many samples the model sees, or None for all."""
    if not (covering and covering.memory):
        return schedule.window
    read = math.ceil(covering.memory / timedelta(microseconds=history.clock.width))
    if schedule.window and schedule.window > read:
        raise InputError(f"window is {schedule.window}, but the job reads {read} samples. Set history to as many.")
    return schedule.window or read
