"""The columns of a table of forecasts that say which row is which, and what happened."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from aheadscore.columns.header import Header, match, quantity_of
from aheadscore.columns.layouts import layouts_of, named_like
from aheadscore.columns.parts import Columns
from aheadscore.columns.quantiles import Spellings
from aheadscore.errors import InputError, listing
from aheadscore.options import Options
from aheadscore.read.base import Source, column_key

_DISTRIBUTION = re.compile(r"[a-z]+[(\[].*[)\]]")
_STEP = re.escape("{step}")


def key_columns(source: Source, options: Options, has_actuals: bool = False) -> Columns:
    """Every part but the forecast's."""
    return KeySearch(source, options, has_actuals).columns


class KeySearch:
    """`actuals` is the table of actuals or, where that is not open, whether there is one.

    The `extra` columns play no part, and the `models` are known to be forecasts.
    """

    def __init__(
        self,
        source: Source,
        options: Options,
        actuals: Source | bool,
        extra: Collection[str] = (),
        models: Collection[str] = (),
    ) -> None:
        self.header = header = Header(source, options, layouts_of(source.columns))
        self.has_actuals = actuals is not False
        self.actuals = actuals if isinstance(actuals, Source) and actuals is not source else None
        self._forecasts = {header.match(name) for name in (*header.as_typed(options.forecast_cols), *models)}
        self._response = self._distributions()
        self.step_pattern = options.step_cols or self._producers_steps()
        self.steps = self._steps_in_columns(self.step_pattern) if self.step_pattern else {}
        header.claim(*extra, self._response, *self.steps.values())
        named_model, self.quantile_label, self.draw_label = map(self._own, ("model_col", "quantile_col", "draw_col"))
        named = self._named()
        header.claim(*self._forecasts, header.match(options.baseline_col))
        self.model = named_model or self._model_by_name()
        self.columns = self._with_guesses(named)
        self._check_hours(named.hour)

    def _check_hours(self, hour: str | None) -> None:
        """Taken as a start, hour 24 would open the next day, and be its step 1 or a part of its sum."""
        options = self.header.options
        if hour is None or options.stamp or not (options.steps == "day-ahead" or options.aggregate):
            return
        if self.header.first_labels(hour) & {"24", "24:00", "24:00:00"}:
            raise InputError(
                f"{hour!r} in {self.header.source.name} goes up to 24, so its hours seem to be named by their ends. "
                "Pass stamp='end' to keep hour 24 in the day on its row, or stamp='start' if it opens the next day."
            )

    def _distributions(self) -> str | None:
        header = self.header
        texts = header.texts() if any(layout.distributions for layout in header.layouts) else []
        others = (column for column in reversed(texts) if column not in header.by_name("model"))  # ETS(y) looks alike
        return next((c for c in others if any(map(_DISTRIBUTION.fullmatch, header.first_labels(c)))), None)

    def _producers_steps(self) -> str | None:
        """One such column alone says nothing of steps."""
        pattern = next(filter(None, (layout.step_cols for layout in self.header.layouts)), None)
        named = any(self._forecasts) or self.header.options.step_col
        return pattern if pattern and not named and self.header.match(pattern.format(step=2)) else None

    def _steps_in_columns(self, pattern: str) -> dict[int, str]:
        spelled = re.escape(column_key(pattern)).replace(_STEP, r"(\d+)")
        found = [(re.fullmatch(spelled, column_key(column)), column) for column in self.header.source.columns]
        steps = {int(number[1]): column for number, column in found if number}
        if not steps:
            raise InputError(f"step_cols={pattern!r} matches no column of {self.header.listed}.")
        if len(steps) < sum(bool(number) for number, _ in found):
            raise InputError(f"step_cols={pattern!r} matches two columns for one step in {self.header.listed}.")
        return dict(sorted(steps.items()))

    def _named(self) -> Columns:
        header, options = self.header, self.header.options
        origin, step, sample, event = map(self._own, ("origin_col", "step_col", "sample_col", "id_col"))
        time = iter(self._in_either(header.as_typed(options.time_col), "time_col"))
        vintage = iter(self._in_either(header.as_typed(options.vintage_col), "vintage_col", may_be_unseen=True))
        return Columns(
            series=self._in_either(options.series_col or (), "series_col"),
            time=next(time, None),
            hour=next(time, None),
            origin=origin,
            step=step,
            id=event,
            sample=sample,
            actual=self._named_actual(),
            vintage=next(vintage, None),
        )

    def _own(self, option: str) -> str | None:
        """The column that an option names, which only a table of forecasts can have."""
        name = getattr(self.header.options, option)
        return self.header.require(name, option) if name else None

    def _in_either(self, names: tuple[str, ...], option: str, may_be_unseen: bool = False) -> tuple[str, ...]:
        """The named columns, or none if they are the actuals'. Some `may_be_unseen`: in actuals that are not open."""
        header = self.header
        lacking = [name for name in names if not header.match(name)]
        if not lacking:
            return tuple(header.require(name, option) for name in names)
        if self.actuals is None:
            in_actuals = self.has_actuals and may_be_unseen
        else:
            in_actuals = all(match(self.actuals.columns, name) for name in names)
        if not in_actuals or (option == "series_col" and len(lacking) < len(names)):
            raise header.lacks(lacking[0], option, None if in_actuals else self.actuals)
        return ()

    def _named_actual(self) -> str | None:
        name = self.header.options.actual_col
        if name is None:
            return None
        own = self.header.match(name)
        if own and (own in self._forecasts or own == self._response):
            if self.has_actuals and (self.actuals is None or match(self.actuals.columns, name)):
                return None
            raise InputError(
                f"{own!r} is named as both the forecast and the actual. Name two different columns."
                if own in self._forecasts
                else f"{own!r} holds the forecast distributions, not actuals. Pass a table of actuals."
            )
        return next(iter(self._in_either((name,), "actual_col", may_be_unseen=True)), None)

    def _with_guesses(self, named: Columns) -> Columns:
        header, source, options = self.header, self.header.source, self.header.options
        keys = replace(named, sample=named.sample or header.one_by_name("sample"), layouts=tuple(header.layouts))
        if options.actual_col is None:
            keys = self._with_actual(keys)
        folds = header.by_name("fold")
        header.claim(*folds)
        keys = self._dates_of_step_rows(keys) if self.steps else self._with_times(keys)
        if source.periods.get(keys.origin or "") not in (None, source.periods.get(keys.time or keys.origin or "")):
            raise InputError(f"The origins in {keys.origin!r} are periods unlike the times. Use their `end_time`.")
        clock = header.match("time_from") if column_key(keys.origin or "") == "date_from" else None
        header.claim(keys.time, keys.origin, clock)
        implied = next(filter(None, (layout.steps for layout in header.layouts)), None)
        from_start = (options.steps or implied) == "from-start" and not (keys.origin or keys.step)
        date = keys.time or keys.origin
        return replace(
            keys,
            series=keys.series or (() if options.series_col == () else self._series(date)),
            origin_clock=clock,
            fold=next(iter(folds), None) if from_start else None,
            period=source.periods.get(date or ""),
            named_period=keys.time and source.period_named_in(keys.time),
            indexed=date in source.index,
            ordered=source.ordered,
            quantity=self._response or self._stated_quantity(),
        )

    def _stated_quantity(self) -> str | None:
        names = set().union(*map(self.header.first_labels, self.header.of_producer("quantity")))
        return names.pop() if len(names) == 1 else None

    def _with_actual(self, keys: Columns) -> Columns:
        header = self.header
        if usual := header.one_by_name("actual"):
            return replace(keys, actual=usual)
        target = header.doubtful("actual")
        names_the_quantity = header.options.task == "forecasting" and target not in header.source.numeric
        if target is None or (names_the_quantity and self.has_actuals):
            return keys
        header.claim(target)
        return replace(keys, actual=target, actual_in_doubt=True)

    def _model_by_name(self) -> str | None:
        """A column `model` of numbers may hold a model's forecasts, and one that the actuals have too tells series."""
        header = self.header
        column = next(iter(header.by_name("model")), None)
        theirs = set(self.actuals.columns) if self.actuals else set()
        if column is None or (column in theirs and not theirs >= set(header.source.columns)):
            return None
        if column in header.source.numeric:
            has_forecast = any(self._forecasts) or self.steps or header.by_name("forecast")
            if not has_forecast or (header.first_numbers(column) % 1).any():
                return None
        header.claim(column)
        return column

    def _with_times(self, keys: Columns) -> Columns:
        header = self.header
        origin, step = keys.origin or header.one_by_name("origin"), keys.step or header.one_by_name("step")
        keys = replace(keys, origin=origin, step=step)
        if keys.time or header.options.time_col == ():
            return keys
        return replace(keys, time=header.one_by_name("time") or self._time_by_place() or self._only_dates(keys))

    def _only_dates(self, keys: Columns) -> str | None:
        """A classifier needs no time, and its table may hold dates of birth, so it is never asked about them."""
        header, dates = self.header, self.header.dates()
        if header.options.task == "classification":
            return dates[0] if len(dates) == 1 and not header.source.head(dates[0]).null_count else None
        if len(dates) == 1 and keys.step and not keys.origin:
            raise self._time_or_origin(dates[0])
        if len(dates) > 1 and not (keys.origin and keys.step):
            raise InputError(
                f"Several columns of {header.source.name} could be the time: {listing(dates)}. Name the moment "
                "forecast with time_col=..., and the moment of forecasting, if it is there, with origin_col=..."
            )
        return dates[0] if len(dates) == 1 else None

    def _time_by_place(self) -> str | None:
        header, source = self.header, self.header.source
        for marker in filter(None, (layout.time_after for layout in header.layouts)):
            following = source.columns[source.columns.index(named_like(marker, source.columns)[0]) + 1 :]
            if following and following[0] in source.numeric and following[0] not in header.by_name("forecast"):
                return following[0] if following[0] in header.unused() and not header.dates() else None
        if not source.index:
            return None
        spelled = Spellings(source.columns).columns
        others = {*spelled, *source.index, *header.of_producer("series"), *named_like("fold", source.columns)}
        lone_values = sum(column not in others for column in source.columns) <= 1
        return header.index_time(self.has_actuals and lone_values and not source.numbered)

    def _dates_of_step_rows(self, keys: Columns) -> Columns:
        """With steps in columns, a row has one date: that of the origin, or that of all its forecasts."""
        header = self.header
        if keys.step or (keys.time and keys.origin):
            raise InputError(
                "With step_cols, the steps are in the columns' names and each row has one date. "
                "Name it with either origin_col or time_col, and leave out step_col."
            )
        keys = replace(keys, step="{step}")
        if keys.time:
            return keys
        if origin := keys.origin or header.one_by_name("origin"):
            return replace(keys, origin=origin, actual=None, actual_at_origin=keys.actual)
        dates = header.by_name("time") or header.dates() or list(filter(None, [header.index_time(True)]))
        if len(dates) == 1 and any(layout.step_cols == self.step_pattern for layout in header.layouts):
            return replace(keys, time=dates[0])
        raise self._time_or_origin(dates[0] if dates else None)

    def _time_or_origin(self, date: str | None) -> InputError:
        name = "..." if date is None else repr(date)
        return InputError(
            f"It is not clear what a row's date is in {self.header.listed}. If it is when the forecasts were made, "
            f"pass origin_col={name}. If it is the moment that they are for, pass time_col={name}."
        )

    def _series(self, date: str | None) -> tuple[str, ...]:
        header, source = self.header, self.header.source
        for marker in filter(None, (layout.series_before for layout in header.layouts)):
            if ids := self._ids_before(named_like(marker, source.columns)[0]):
                header.claim(*ids)
                return ids
        series = header.series(date)
        may_be_blank = series and any(layout.blank_series for layout in header.layouts)
        return () if may_be_blank and not header.first_labels(series[0]) else series

    def _ids_before(self, marker: str) -> tuple[str, ...]:
        """Those that the actuals have too or, failing that, those that hold text: numbers may be anything."""
        header, source = self.header, self.header.source
        before = source.columns[: source.columns.index(marker)]
        named = {header.match(name) for name in (*(header.options.by or ()), *(header.options.where or ()))}
        free = ({*header.unused(), *named} - header.claimed - set(header.dates())).difference(source.index)
        ids = [column for column in before if column in free and column != quantity_of(marker)]
        ids = [column for column in ids if column not in source.numeric or not (header.first_numbers(column) % 1).any()]
        shared = [column for column in ids if self.actuals and match(self.actuals.columns, column)]
        return tuple(shared or (c for c in ids if c not in source.numeric or c in header.by_name("series")))
