"""The columns of a table of forecasts that say which row is which, and what happened."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from aheadscore.columns import proposals
from aheadscore.columns.header import Header, match, quantity_of
from aheadscore.columns.layouts import layouts_of, named_like
from aheadscore.columns.parts import Columns
from aheadscore.columns.quantiles import Spellings
from aheadscore.errors import Answer, Doubt, InputError
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, column_key
from aheadscore.read.cells import is_text

_DISTRIBUTION = re.compile(r"[a-z]+[(\[].*[)\]]")
_STEP = re.escape("{step}")


def key_columns(source: Source, options: Options, actuals: Source | bool = False) -> Columns:
    """Every part but the forecast's. `actuals` is as for `KeySearch`."""
    return KeySearch(source, options, actuals).columns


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
        self.header = header = Header(source, options, layouts_of(source.columns, options.ignore_cols or ()))
        self.has_actuals = actuals is not False
        self.actuals = actuals if isinstance(actuals, Source) else None
        self._forecasts = {header.match(name) for name in (*header.as_typed(options.forecast_cols), *models)}
        self._response = self._distributions()
        self.weak_actual: str | None = None
        """The actual, if it was taken for the name `target` alone."""
        self.step_pattern = options.step_cols or self._producers_steps()
        self.steps = self._steps_in_columns(self.step_pattern) if self.step_pattern else {}
        header.claim(*extra, self._response, *self.steps.values())
        named_model, self.quantile_label, self.draw_label = map(self._own, ("model_col", "quantile_col", "draw_col"))
        named = self._named()
        header.claim(*self._forecasts, header.match(options.baseline_col))
        self.model = named_model or self._model_by_name()
        self.columns = self._with_the_rest(named)
        self._check_hours(self.columns.hour)

    def _check_hours(self, hour: str | None) -> None:
        """Taken as a start, hour 24 would open the next day, and be its step 1 or a part of its sum."""
        options = self.header.options
        if hour is None or options.stamp or not (options.steps == "day-ahead" or options.aggregate):
            return
        if self.header.labels(hour) & {"24", "24:00", "24:00:00"}:
            finding = f"{hour!r} in {self.header.source.name} goes up to 24, so hours may be named by their ends."
            raise Doubt(finding, "Say so with stamp=...", [{"stamp": "end"}, {"stamp": "start"}])

    def _distributions(self) -> str | None:
        header = self.header
        texts = (
            header.holding(header.unused(), "text") if any(layout.distributions for layout in header.layouts) else []
        )
        others = (column for column in reversed(texts) if column not in header.by_name("model"))  # ETS(y) looks alike
        return next((c for c in others if any(map(_DISTRIBUTION.fullmatch, header.labels(c)))), None)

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
        vintage = iter(self._in_either(header.as_typed(options.vintage_col), "vintage_col", may_be_unseen=True))
        return Columns(
            series=self._in_either(options.series_col or (), "series_col"),
            **header.time_in(self._in_either(header.as_typed(options.time_col), "time_col")),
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

    def _with_the_rest(self, named: Columns) -> Columns:
        header, source, options = self.header, self.header.source, self.header.options
        keys = replace(named, sample=named.sample or header.one_by_name("sample"), layouts=tuple(header.layouts))
        if options.actual_col is None:
            keys = replace(keys, actual=header.one_by_name("actual") or self._target())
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
        series = keys.series or (() if options.series_col == () else self._series(date))
        is_bare = not (series or date or keys.id) and options.task == "forecasting"
        first = [name for name in source.columns[:1] if name in header.unused() and source.holds_cells(name)]
        return replace(
            keys,
            series=series,
            label=next(iter(first), None) if is_bare and is_text(source.stored_type(source.columns[0])) else None,
            origin_clock=clock,
            fold=next(iter(folds), None) if from_start else None,
            period=source.periods.get(date or ""),
            named_period=keys.time and source.period_named_in(keys.time),
            indexed=date in source.index,
            ordered=source.ordered,
            quantity=self._response or self._stated_quantity(),
        )

    def _stated_quantity(self) -> str | None:
        names = set().union(*map(self.header.labels, self.header.of_producer("quantity")))
        return names.pop() if len(names) == 1 else None

    def _target(self) -> str | None:
        """`target`, unless a table of actuals has them under another name. Rivals in this table are found later."""
        target = self.header.weakly_named("actual")
        if target and (self.actuals is None or match(self.actuals.columns, target)):
            self.header.claim(target)
            self.weak_actual = None if self.actuals else target
            return target
        return None

    def _model_by_name(self) -> str | None:
        """A column `model` of numbers may hold a model's forecasts, and one that the actuals have too tells series."""
        header = self.header
        column = next(iter(header.by_name("model")), None)
        theirs = set(self.actuals.columns) if self.actuals else set()
        if column is None or (column in theirs and not theirs >= set(header.source.columns)):
            return None
        if header.source.holds(column) == "numbers":
            has_forecast = any(self._forecasts) or self.steps or header.by_name("forecast")
            if not has_forecast or (header.some_numbers(column) % 1).any():
                return None
        header.claim(column)
        return column

    def _with_times(self, keys: Columns) -> Columns:
        header = self.header
        origin, step = keys.origin or header.one_by_name("origin"), keys.step or header.one_by_name("step")
        keys = replace(keys, origin=origin, step=step)
        if keys.time or header.options.time_col == ():
            return keys
        usual = header.by_name("time")
        if len(usual) <= 1 and (time := next(iter(usual), None) or self._time_by_place()):
            return replace(keys, time=time)
        dates = usual or header.dates()
        if header.options.task == "classification" and not usual:  # it needs no time, and may have dates of birth
            source = header.source
            is_filled = len(dates) == 1 and not source.distinct({dates[0]: Kind.ID}, source.glance)[0].null_count
            return replace(keys, time=dates[0] if is_filled else None)
        if len(dates) > 1 and not usual and origin and step:
            return keys
        if len(dates) > 1:
            raise header.several("time", dates, proposals.for_time(header, keys))
        if dates and step and not origin:
            raise self._time_or_origin(dates[0], proposals.for_time(header, keys))
        return replace(keys, **header.time_in(dates or header.calendar()))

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
        dates = dates or [one["time_col"] for one in proposals.for_time(header)]
        answers = [{option: date} for date in dates for option in ("origin_col", "time_col")]
        raise self._time_or_origin(next(iter(dates), None), answers)

    def _time_or_origin(self, date: str | None, answers: list[Answer]) -> Doubt:
        finding = f"In {self.header.source.name}, {date!r} may be when the forecasts were made, or their time."
        unknown = f"There is no column of dates in {self.header.listed}."
        return Doubt(finding if date else unknown, "Name it with the option origin_col or time_col.", answers)

    def _series(self, date: str | None) -> tuple[str, ...]:
        header, source = self.header, self.header.source
        for marker in filter(None, (layout.series_before for layout in header.layouts)):
            if ids := self._ids_before(named_like(marker, source.columns)[0]):
                header.claim(*ids)
                return ids
        series = header.series(date)
        may_be_blank = series and any(layout.blank_series for layout in header.layouts)
        return () if may_be_blank and not header.labels(series[0]) else series

    def _ids_before(self, marker: str) -> tuple[str, ...]:
        """Those that the actuals have too or, failing that, those that hold text: numbers may be anything."""
        header, source = self.header, self.header.source
        before = source.columns[: source.columns.index(marker)]
        named = {header.match(name) for name in (*(header.options.by or ()), *(header.options.where or ()))}
        free = ({*header.unused(), *named} - header.claimed - set(header.dates())).difference(source.index)
        ids = [column for column in before if column in free and column != quantity_of(marker)]
        ids = [column for column in ids if column not in source.numeric or not (header.some_numbers(column) % 1).any()]
        shared = [column for column in ids if self.actuals and match(self.actuals.columns, column)]
        return tuple(shared or (c for c in ids if c not in source.numeric or c in header.by_name("series")))
