"""Finding the series and the step of each value that a model returns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from aheadscore.backtesting.cut import Cut
from aheadscore.backtesting.history import History
from aheadscore.blocks import Array
from aheadscore.columns import NAMES
from aheadscore.errors import InputError, listing, plural
from aheadscore.read.base import column_key
from aheadscore.times.times import Times

FORECAST = "forecast"
ModelOutput = dict[str, Array]
"""Each of a model's outputs by slot, with NaN where it gave none."""
Labelled = dict[tuple[Hashable, ...], ModelOutput]
"""With quantiles, draws or models in rows, the forecasts of each label. Other outputs have the one label ()."""
_KEY_PARTS = ("series", "time", "origin", "step", "sample", "fold")
_KEY_NAMES = {"index", "level", *(name for part in _KEY_PARTS for name in NAMES[part])}


def by_label(output: pd.DataFrame, labels: Sequence[str], cut: Cut, told_horizon: bool) -> Labelled:
    """`labels` are the columns that say which quantile, draw or model a row holds."""
    if not labels or output.empty:
        return {(): by_slot(output, cut, told_horizon)}
    output = _index_as_columns(output)
    if lacking := [name for name in labels if name not in output.columns]:
        raise InputError(f"Expected the column {lacking[0]!r}, but the model returned {listing(output.columns)}.")
    return {
        tuple(None if pd.isna(value) else value for value in label): by_slot(
            rows.drop(columns=labels), cut, told_horizon
        )
        for label, rows in output.groupby(list(labels), dropna=False, sort=False, observed=True)
    }


def by_slot(output: pd.DataFrame, cut: Cut, told_horizon: bool) -> ModelOutput:
    """A model that was not told the horizon may forecast further, if it says for which times."""
    history = cut.history
    output = _index_as_columns(_in_order_shown(output, cut))
    series, time = _series_columns(output, history), _time_column(output, history)
    step = None if time else _named(output, NAMES["step"])
    values = _values(output.drop(columns=[*series, *filter(None, [time, step])]), history)
    if not (series or time or step):
        codes, positions = _rows_meant(len(output), cut)
    else:
        codes = _codes(output[series], history)
        positions = _positions(output[time], codes, cut) if time else _counted(output, step, codes, cut)

    steps, off_grid = np.divmod(positions - cut.starts[codes], history.clock.width)
    ahead = (positions > cut.origin) & (cut.seen[codes] > 0)
    inside = ahead & (steps <= cut.horizon) & (off_grid == 0)
    slots = codes[inside] * cut.horizon + steps[inside] - 1
    given = np.bincount(slots, minlength=len(cut.positions)).reshape(-1, cut.horizon)
    too_many = np.bincount(codes[ahead], minlength=history.count) > cut.horizon
    faulty = (given > 1).any(axis=1) | _incomplete(given, cut) | (too_many & (told_horizon or not (time or step)))
    faulty[codes[ahead & (off_grid != 0)]] = True
    if faulty.any() or not len(slots):
        code = int(faulty.argmax() if faulty.any() else cut.seen.argmax())
        raise InputError(_mismatch(cut, code, output[time][codes == code] if time else None, (codes == code).sum()))

    forecasts = {name: np.full(len(cut.positions), np.nan) for name in values}
    for name, numbers in values.items():
        forecasts[name][slots] = numbers[inside]
    return forecasts


def is_bare(output: pd.DataFrame, history: History) -> bool:
    """Whether an output has no ids, times or steps, so that only its order can place it."""
    output = _index_as_columns(output)
    return not (_series_columns(output, history) or _time_column(output, history) or _named(output, NAMES["step"]))


def _in_order_shown(output: pd.DataFrame, cut: Cut) -> pd.DataFrame:
    """Values that keep the numbers of the horizon's rows belong to those rows, however the model sorted them."""
    index = output.index
    if not len(cut.future) or index.name is not None or index.dtype.kind != "i" or not index.is_unique:
        return output
    horizon_rows = cut.past.sum() + np.arange(len(cut.future))
    return output.sort_index() if np.isin(horizon_rows, index).all() else output


def _index_as_columns(output: pd.DataFrame) -> pd.DataFrame:
    """An index level counts if it has a name or holds dates. Any other only numbers the rows."""
    levels = {}
    for number, name in enumerate(output.index.names):
        level = output.index.get_level_values(number)
        if name is not None or _is_dated(level):
            levels["index" if name is None else str(name)] = level.array
    return output.reset_index(drop=True).assign(**{name: levels[name] for name in levels if name not in output})


def _is_dated(values: pd.Index | pd.Series) -> bool:
    return values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)


def _named(output: pd.DataFrame, names: Iterable[str]) -> str | None:
    return next((column for column in output.columns if column_key(column) in names), None)


def _series_columns(output: pd.DataFrame, history: History) -> list[str]:
    if set(history.series) <= set(output.columns):
        return history.series
    usual = _named(output, (*NAMES["series"], "level"))
    return [usual] if usual and len(history.series) == 1 and history.count > 1 else []


def _time_column(output: pd.DataFrame, history: History) -> str | None:
    if history.time in output.columns:
        return history.time
    dated = [name for name, values in output.items() if _is_dated(values) and column_key(name) not in NAMES["origin"]]
    return dated[0] if len(dated) == 1 else _named(output, NAMES["time"])


def _values(output: pd.DataFrame, history: History) -> dict[str, Array]:
    """The outputs under the model's names for them. The history's own columns are echoes, unless they are all."""
    names = [name for name in output.columns if column_key(name) not in _KEY_NAMES and not _is_dated(output[name])]
    numbers = {}
    for name in names:
        with suppress(TypeError, ValueError):
            numbers[name] = output[name].to_numpy(np.float64, na_value=np.nan)
    usual = [name for name in numbers if column_key(name) in NAMES["forecast"] and name != history.actual]
    own = {name: values for name, values in numbers.items() if name in usual or name not in history.frame.columns}
    has_point = len(own) == 1 or usual
    if history.actual in numbers and not has_point and not np.isnan(numbers[history.actual]).all():
        return {FORECAST: numbers[history.actual]} | own  # a forecast that is named after its target
    if own or len(numbers) == 1:
        return own or {FORECAST: next(iter(numbers.values()))}
    raise InputError(
        "Expected a column of numbers to forecast with, but the model returned "
        f"{plural(len(output), 'row')} such as {output.head(1).to_dict('records')}."
    )


def _rows_meant(count: int, cut: Cut) -> tuple[Array, Array]:
    """The series and positions of bare values: one for each step, or for each row that the model was shown."""
    history, present = cut.history, np.flatnonzero(cut.seen)
    if not history.known and len(present) == 1:
        if count != cut.horizon:
            hint = " A model that gives one value for each row needs no backtest." if count == cut.seen.sum() else ""
            raise InputError(_mismatch(cut, present[0], None, count) + hint)
        return present.repeat(count), cut.positions.reshape(-1, cut.horizon)[present[0]]
    if history.known:
        for past in (np.zeros_like(cut.past), cut.past & ~history.has_actual, cut.past):
            if count == past.sum() + len(cut.future):
                codes = np.append(history.codes[past], cut.future // cut.horizon)
                return codes, np.append(history.positions[past], cut.positions[cut.future])
        raise InputError(
            f"Expected {plural(len(cut.future), 'forecast')}, one for each row of the horizon, "
            f"but the model returned {count:,}."
        )
    raise InputError(
        f"Expected a table with the columns {listing([*history.series, history.time])} and {cut.horizon:,} forecasts "
        f"for each of {len(present):,} series, but the model returned {plural(count, 'bare value')}."
    )


def _codes(ids: pd.DataFrame, history: History) -> Array:
    if ids.columns.empty:
        if history.count > 1:
            raise InputError(
                f"Expected the column {listing(history.series)} to tell {history.count:,} series apart, "
                f"but the model returned {plural(len(ids), 'row')} without it."
            )
        return np.zeros(len(ids), np.int64)
    codes = history.codes_of(ids)
    if (codes < 0).any():
        raise InputError(
            f"Expected the series of the history, such as{history.label(0).removeprefix(' of')}, "
            f"but the model returned {listing(map(str, ids[codes < 0].iloc[0]))}."
        )
    return codes


def _positions(values: pd.Series, codes: Array, cut: Cut) -> Array:
    """Times easily lose their zone in a model. They are then read in the way that meets the most of the horizon."""
    clock = cut.history.clock
    rows, distinct = pd.factorize(values, use_na_sentinel=False)
    times = clock.read(distinct, "the model's output")
    if times.kind != "naive" or not clock.zone:
        return clock.grid.positions(times)[rows]
    offset = clock.time(cut.origin).utcoffset() // pd.Timedelta(1, "us")
    in_utc = replace(times, kind="zoned")
    readings: list[Times] = [times, in_utc, replace(in_utc, values=times.values - offset)]
    candidates = [clock.grid.positions(reading) for reading in readings]
    horizon = pd.unique(cut.positions)
    return max(candidates, key=lambda positions: np.isin(horizon, positions).sum())[rows]


def _counted(output: pd.DataFrame, step: str | None, codes: Array, cut: Cut) -> Array:
    """With no times, values follow the last row that the model saw of their series, in the order of their steps."""
    history = cut.history
    if step is None:
        steps = pd.Series(codes).groupby(codes).cumcount().to_numpy() + 1
    elif pd.api.types.is_integer_dtype(output[step]):
        steps = output[step].to_numpy(np.int64)
        if (steps == 0).any() and steps.max() < cut.horizon:
            raise InputError(f"Expected whole numbers from 1 in {step!r}, but the model counts from 0. Add 1 to them.")
    else:
        raise InputError(f"Expected whole numbers from 1 in {step!r}, but the model returned {output[step].dtype}.")
    return (cut.starts if history.known else cut.last_seen())[codes] + steps * history.clock.width


def _incomplete(given: Array, cut: Cut) -> Array:
    """By series: whether forecasts are lacking for no reason that the history shows.

    A series in a gap at the origin may fall short, and one that is shorter than all the others may be passed over.
    """
    history, answered = cut.history, given.any(axis=1)
    due = np.where(cut.rows >= 0, history.has_actual[cut.rows], cut.positions > history.end).reshape(given.shape)
    last_rows = history.rows_at(np.arange(history.count), cut.starts)
    up_to_date = (last_rows >= 0) & history.has_actual[last_rows]
    too_young = ~answered & (cut.seen < cut.seen[answered].min(initial=cut.seen.max()))
    return (due & (given == 0)).any(axis=1) & up_to_date & ~too_young


def _mismatch(cut: Cut, code: int, times: pd.Series | None, count: int) -> str:
    history = cut.history
    first, last = (history.clock.text(cut.positions[code * cut.horizon + step]) for step in (0, cut.horizon - 1))
    came, hint = f"{count:,}", ""
    if times is not None and count:
        came += f", for {times.min()} to {times.max()}"
        if times.duplicated().any():
            came += ", some of them twice"
            hint = " If a column tells them apart, name it with model_col, quantile_col or draw_col."
    return (
        f"Expected {plural(cut.horizon, 'forecast')}{history.label(code)}, for {first} to {last}, "
        f"but the model returned {came}.{hint}"
    )
