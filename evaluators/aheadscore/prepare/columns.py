"""Which column plays which part."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from aheadscore.errors import InputError, listing
from aheadscore.options import MAX_QUANTILES, Options
from aheadscore.read.base import Kind, Source, column_key

NAMES = {
    "series": ("series", "unique_id", "item_id", "series_id"),
    "time": ("time", "timestamp", "ds", "date"),
    "origin": ("origin", "cutoff", "date_from"),
    "step": ("step", "samples_ahead", "h"),
    "actual": ("actual", "y", "target"),
    "forecast": ("forecast", "yhat", "prediction", "mean"),
    "sample": ("sample", "forecast_type"),
}
# Pairs of bounds, with the percentage that their producers cover by default.
BOUNDS = (("yhat_lower", "yhat_upper", 80.0), ("lower_bound", "upper_bound", 90.0))
NOT_MODELS = {"fold", "horizon", "index", "level_0", "unnamed: 0", "model_version", "model_index", *NAMES["step"]}
MADE_UP_NAMES = ("index", *(f"level_{number}" for number in range(9)))  # of unnamed index levels
MODEL_QUANTILE = re.compile(r"(?P<model>.+)-(?:(?P<side>lo|hi|q)-(?P<percent>\d+(?:\.\d+)?)|median)", re.IGNORECASE)
BARE_QUANTILE = re.compile(r"0[.,]\d*[1-9]\d*")


@dataclass(frozen=True)
class Layout:
    """What a producer's tables mean beyond their column names."""

    columns: frozenset[str] = frozenset()
    steps: str | None = None
    fitted_before_origin: bool = False
    """A table that lies wholly at or before its origins holds fitted values."""
    coded_samples: bool = False
    """The sample column holds integers whose meaning is not published."""


LAYOUTS = {
    "AutoGluon": Layout(frozenset({"item_id", "timestamp", "mean"}), steps="from-start"),
    "Nixtla": Layout(frozenset({"unique_id", "ds", "cutoff"}), fitted_before_origin=True),
    "TIM": Layout(frozenset({"forecast_type"}), coded_samples=True),
}


@dataclass(frozen=True)
class Columns:
    """The columns of one table, by the part that they play."""

    series: tuple[str, ...] = ()
    time: str | None = None
    origin: str | None = None
    origin_clock: str | None = None
    step: str | None = None
    actual: str | None = None
    forecast: str | None = None
    sample: str | None = None
    quantiles: dict[float, str] = field(default_factory=dict)
    draws: str | None = None
    """A fixed-size list of each forecast's draws, padded with NaN. With no `forecast`, their median is the forecast."""
    id: str | None = None
    """What identifies an event."""
    vintage: str | None = None
    """What orders the revisions of an actual."""
    fold: str | None = None
    layouts: tuple[Layout, ...] = ()
    period: str | None = None
    indexed: bool = False
    """The time is a level of a pandas index."""

    def wanted(self, source: Source, options: Options) -> dict[str, Kind]:
        """What to read."""
        classes = options.task == "classification"
        kinds = [
            *((column, Kind.ID) for column in self.series),
            (self.sample, Kind.LABEL),
            (self.step, Kind.NUMBER),
            (self.time, Kind.TIME),
            (self.origin, Kind.TIME),
            (self.origin_clock, Kind.CLOCK),
            (self.actual, Kind.LABEL if classes or self.actual not in source.numeric else Kind.NUMBER),
            (self.forecast, Kind.LABEL if classes and self.forecast not in source.numeric else Kind.NUMBER),
            *((column, Kind.NUMBER) for column in self.quantiles.values()),
        ]
        return {column: kind for column, kind in kinds if column is not None}

    def describe(self) -> dict[str, object]:
        named = {role: getattr(self, role) for role in NAMES}
        return {**named, "series": list(self.series), "quantiles": {str(q): c for q, c in self.quantiles.items()}}


def find_columns(source: Source, options: Options, has_actuals: bool = False, extra: Collection[str] = ()) -> Columns:
    """The roles in a table of forecasts. `extra` columns play none."""
    roles = key_columns(source, options, has_actuals)
    if roles.origin and not roles.time:
        raise InputError(
            f"There is an origin column ({roles.origin!r}) but no time column in {source.name}, whose columns are "
            f"{listing(source.columns)}. Name the column of the moment forecast: time_col=..."
        )
    models = _models(source, options, roles, extra)
    if not models and has_actuals and roles.indexed and roles.actual and not options.actual_col:
        models, roles = [roles.actual], replace(roles, actual=None)  # sktime names a forecast after its target
    if roles.actual is None and not has_actuals:
        raise InputError(
            f"There is no column of actuals in {source.name}, whose columns are {listing(source.columns)}. "
            "Name it with actual_col=..., or pass a table of actuals."
        )
    if len(models) > 1:
        raise InputError(
            f"Several columns of {source.name} could be the forecast: {listing(models)}. "
            f"Say which to score: forecast_col={models[0]!r}."
        )
    model = models[0] if models else None
    quantiles = _quantiles(source, options, model) if options.task == "forecasting" else {}
    forecast = model if model in source.columns else quantiles.get(0.5)
    if forecast is None and not quantiles:
        raise InputError(
            f"There is no column of forecasts in {source.name}, whose columns are {listing(source.columns)}. "
            "Name it with forecast_col=..."
        )
    if forecast is not None and forecast == roles.actual:
        raise InputError(f"{forecast!r} is named as both the forecast and the actual. Name two different columns.")
    return replace(roles, forecast=forecast, quantiles=quantiles)


def model_columns(source: Source, options: Options, has_actuals: bool = False) -> list[str]:
    """The models that stand side by side in a table of forecasts; each is a value for `forecast_col`."""
    return _models(source, options, key_columns(source, options, has_actuals), ())


def find_actual_columns(source: Source, options: Options, forecasts: Columns) -> Columns:
    """The roles in a table of actuals: under the names that the forecasts use, or else the usual ones."""

    def column(role: str, *names: str | None) -> str | None:
        matches = (_match(source, name) for name in names if name is not None)
        return next(filter(None, matches), None) or _by_usual_name(source, role)

    time = column("time", None if forecasts.time in MADE_UP_NAMES else forecasts.time) or _time_level(
        source, forecasts.indexed
    )
    same = tuple(filter(None, (_match(source, name) for name in forecasts.series)))
    if same and len(same) < len(forecasts.series):
        raise InputError(f"The series columns {listing(forecasts.series)} are not all in {source.name}. Add them.")
    series = same or (() if options.series_col == () else _series(source, time, {time}))
    if series and forecasts.series and len(series) != len(forecasts.series):
        raise InputError(
            f"Series are told apart by {listing(forecasts.series)} in the forecasts but by {listing(series)} in "
            f"{source.name}. Use the same columns in both."
        )
    actual = column("actual", options.actual_col, forecasts.actual)
    if actual is None:
        others = _unused(source, {*series, time})
        values = [c for c in others if c in source.numeric] or others
        actual = values[0] if len(values) == 1 else _match(source, forecasts.forecast or "")
    if actual is None:
        raise InputError(
            f"It is not clear which column of {source.name} holds the actuals: its columns are "
            f"{listing(source.columns)}. Name it with actual_col=..."
        )
    # With no times at all, bare actuals can only be the history of forecasts that carry their outcomes.
    bare_history = not (time or forecasts.time or _unused(source, {*series, actual})) and forecasts.actual
    if not (time and forecasts.time) and not bare_history:
        lacking = "the forecasts" if time else f"{source.name}, whose columns are {listing(source.columns)}"
        raise InputError(
            f"Forecasts and actuals are matched by time, and there is no time column in {lacking}. "
            "Give it one name in both tables, and pass that as time_col=..."
        )
    return Columns(series=series, time=time, actual=actual, period=source.periods.get(time or ""))


def key_columns(source: Source, options: Options, has_actuals: bool = False) -> Columns:
    """Every role but the forecast's."""
    named = {role: getattr(options, f"{role}_col") for role in ("time", "origin", "step", "actual", "sample")}
    if has_actuals and named["actual"] and not _match(source, named["actual"]):
        named["actual"] = None  # it names a column of the other table
    found: dict[str, str | None] = {
        role: _required(source, name, f"{role}_col") for role, name in named.items() if name
    }
    series = tuple(_required(source, name, "series_col") for name in options.series_col or ())
    claimed = {*found.values(), *series, _match(source, options.forecast_col or "")}
    found |= {role: _by_usual_name(source, role, claimed) for role in named if role not in found}
    values = [c for c in source.columns if c not in source.index and not _is_quantile(c)]
    time = found["time"] or _time_level(source, has_actuals and len(values) <= 1 and not source.numbered)
    if source.periods.get(found["origin"] or "") not in (None, source.periods.get(time or "")):
        raise InputError(f"The origins in {found['origin']!r} are periods unlike the times. Use their `end_time`.")
    keys = {column_key(column) for column in source.columns}
    return Columns(
        series=_series(source, time, {*claimed, *found.values()}) if options.series_col is None else series,
        time=time,
        origin=found["origin"],
        origin_clock=_match(source, "time_from") if column_key(found["origin"] or "") == "date_from" else None,
        step=found["step"],
        actual=found["actual"],
        sample=found["sample"],
        layouts=tuple(layout for layout in LAYOUTS.values() if layout.columns <= keys),
        period=source.periods.get(time or ""),
        indexed=time in source.index,
    )


def _time_level(source: Source, needed: bool) -> str | None:
    """The last index level, unless it may only number the rows."""
    if source.dated_index or (
        source.index and (needed or len(source.index) > 1) and source.index[-1] in source.numeric
    ):
        return source.index[-1]
    return None


def _series(source: Source, time: str | None, claimed: Collection[str | None]) -> tuple[str, ...]:
    named = _by_usual_name(source, "series", claimed)
    if source.index and time == source.index[-1] and (named is None or named in source.index):
        return tuple(level for level in source.index[:-1] if level not in claimed)
    return (named,) if named else ()


def _models(source: Source, options: Options, roles: Columns, extra: Collection[str]) -> list[str]:
    prefixes = [match["model"] for column in source.columns if (match := MODEL_QUANTILE.fullmatch(column.strip()))]
    if options.forecast_col:
        wanted = options.forecast_col
        only_quantiles = wanted in prefixes and _match(source, wanted) in (None, roles.actual)
        return [wanted if only_quantiles else _required(source, wanted, "forecast_col")]
    used = {*roles.series, roles.time, roles.origin, roles.origin_clock, roles.step, roles.actual, roles.sample, *extra}
    used |= {_match(source, name) for name in options.carried_cols}
    if usual := _by_usual_name(source, "forecast", used):
        return [usual]
    used |= {_match(source, name) for name in (options.quantile_cols or {}).values()}
    others = [column for column in _unused(source, used) if not _is_quantile(column)]
    numeric = list(dict.fromkeys([*(column for column in others if column in source.numeric), *prefixes]))
    has_quantiles = options.task == "forecasting" and _quantiles(source, options, None)
    return numeric or (others if len(others) == 1 and not has_quantiles else [])


def _is_quantile(column: str) -> bool:
    is_bound = any(column_key(column) in (lower, upper) for lower, upper, _ in BOUNDS)
    return bool(is_bound or MODEL_QUANTILE.fullmatch(column.strip()) or BARE_QUANTILE.fullmatch(column_key(column)))


def _quantiles(source: Source, options: Options, model: str | None) -> dict[float, str]:
    if options.quantile_cols is not None:
        found = [(q, _required(source, name, "quantile_cols")) for q, name in options.quantile_cols.items()]
    else:
        found = list(_model_quantiles(source, model))
        if not found and _by_usual_name(source, "forecast", among=model) in (None, model):
            found = list(_bare_quantiles(source, options.level))
    quantiles: dict[float, str] = {}
    for probability, column in sorted(found):
        if not 0 < probability < 1 or quantiles.setdefault(round(probability, 10), column) != column:
            raise InputError(
                f"The column {column!r} does not stand for a quantile of its own between 0 and 1. "
                "Name the quantiles: quantile_cols={0.1: ..., 0.9: ...}."
            )
    if len(quantiles) > MAX_QUANTILES:
        raise InputError(f"{len(quantiles):,} quantiles is past the limit of {MAX_QUANTILES:,}. Use quantile_cols=...")
    return quantiles


def _model_quantiles(source: Source, model: str | None) -> Iterable[tuple[float, str]]:
    for column in source.columns:
        match = MODEL_QUANTILE.fullmatch(column.strip())
        if match and model and column_key(match["model"]) == column_key(model):
            share, side = float(match["percent"] or 0) / 100, column_key(match["side"] or "hi")
            yield {"lo": (1 - share) / 2, "hi": (1 + share) / 2, "q": share}[side], column


def _bare_quantiles(source: Source, level: float | None) -> Iterable[tuple[float, str]]:
    for column in source.columns:
        if BARE_QUANTILE.fullmatch(column_key(column)):
            yield float(column.replace(",", ".")), column
    for lower_name, upper_name, usual in BOUNDS:
        if (lower := _match(source, lower_name)) and (upper := _match(source, upper_name)):
            share = (level or usual) / 100
            yield from (((1 - share) / 2, lower), ((1 + share) / 2, upper))


def _unused(source: Source, used: Collection[str | None]) -> list[str]:
    return [c for c in source.columns if c not in used and c not in source.index and column_key(c) not in NOT_MODELS]


def _match(source: Source, name: str) -> str | None:
    if name in source.columns:
        return name
    alike = [column for column in source.columns if column_key(column) == column_key(name)]
    return alike[0] if name and len(alike) == 1 else None


def _required(source: Source, name: str, option: str) -> str:
    if found := _match(source, name):
        return found
    nearest = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, source.columns, n=1))
    raise InputError(
        f"{option} names {name!r}, but the columns of {source.name} are {listing(source.columns)}.{nearest}"
    )


def _by_usual_name(
    source: Source, role: str, claimed: Collection[str | None] = (), among: str | None = None
) -> str | None:
    """The column with one of a role's usual names. Of several, `among` picks one; otherwise that is an error."""
    found = [column for column in source.columns if column_key(column) in NAMES[role] and column not in claimed]
    if len(found) > 1 and among is None:
        raise InputError(
            f"Several columns of {source.name} could be the {role}: {listing(found)}. "
            f"Say which: {role}_col={found[0]!r}."
        )
    return among if among in found else next(iter(found), None)
