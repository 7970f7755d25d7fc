"""All that a report needs from some rows, in a form that adds up exactly."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from aheadscore.blocks import Array, in_parallel
from aheadscore.errors import InputError, listing
from aheadscore.kernel.sum_by import sum_arrays
from aheadscore.metrics import Ranking
from aheadscore.metrics.catalog import LEADING_LOSSES, SKILL
from aheadscore.read.cells import as_pandas, as_text
from aheadscore.table.numbering import first_rows, number_rows
from aheadscore.table.remarks import Remark, merge_remarks
from aheadscore.times.times import DAY, HOUR, SECOND

SAMPLES = ("outOfSample", "inSample")
"""By the number in the `sample` columns."""
FLAGGED = ("zeroActual", "noScale", "crossedQuantiles", "missingQuantile")

MAX_SEGMENTS = 10_000
MOST_PERIODS = 500
MOST_ORIGINS = 64
WORST_SERIES = 4
EXTRACT_TIMES = 300
# Each width is a multiple of the one before, so that a coarser tally can be made from a finer one.
DATED_WIDTHS = (1, SECOND, 60 * SECOND, 900 * SECOND, HOUR, 6 * HOUR, DAY, *(7 * DAY * 4**power for power in range(8)))
INTEGER_WIDTHS = tuple(factor * 10**power for power in range(18) for factor in (1, 5))

FRAMES = ("cells", "series", "periods", "week", "extracts")
CELL_KEYS = ["sample", "step", "day"]
SERIES_VALUE = "seriesValue"
"""With a hierarchy, a column of `series`: what a series weighs in WRMSSE."""
_LABEL = re.compile(r"sample|origin|step|day|(id|by)\d+")

Rankings = list[Ranking | None] | None
"""A classifier's ordered scores, for each row of a frame of sums."""


FrameOrColumns: TypeAlias = pd.DataFrame | dict[str, Any]
"""A frame, or its columns as NumPy and Arrow arrays. Either gives a column by its name, and its names in a loop.

Making a few frames takes longer than scoring ten thousand rows, and a caller who wants one number needs none.
"""


def as_frame(table: FrameOrColumns) -> pd.DataFrame:
    if not isinstance(table, dict):
        return table
    columns = {name: as_pandas(own) if isinstance(own, pa.ChunkedArray) else own for name, own in table.items()}
    return pd.DataFrame(columns, copy=False)


def _made_when_read(name: str) -> property:
    """An attribute that takes a frame or its columns, and gives a frame."""

    def frame(instance: Any) -> pd.DataFrame:
        found = vars(instance)[name] = as_frame(vars(instance)[name])
        return found

    return property(frame, lambda instance, table: vars(instance).update({name: table}))


def check_segment_count(count: int, by: Sequence[str] = ()) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(
            f"The values of {listing(by) or 'the columns in `by`'} make more segments than the limit of "
            f"{MAX_SEGMENTS:,}. Group them into fewer, or name fewer columns in by=... A row for each series needs "
            'no segments: report.by("series").'
        )


class Segments(NamedTuple):
    """`cells` and `series` again, with the values of the columns in `by` as more keys: by0, by1 and so on."""

    cells: pd.DataFrame
    series: pd.DataFrame
    rankings: Rankings


class Level(NamedTuple):
    """`cells` and `series` for an upper level of a hierarchy."""

    cells: pd.DataFrame
    series: pd.DataFrame


class OriginSums(NamedTuple):
    """By sample, origin and step: `rows`, and the terms of skill and coverage, whose scatter says what is chance."""

    columns: dict[str, Array]
    width: int = 1
    """How many ticks' origins are pooled under the first of them."""

    @classmethod
    def pooled(cls, several: Sequence[OriginSums]) -> OriginSums:
        """The sums that all of them have, with neighbouring origins pooled until few are left."""
        names = [name for name in several[0].columns if all(name in one.columns for one in several)]
        columns = {name: np.concatenate([one.columns[name] for one in several]) for name in names}
        starts, width = pd.unique(columns["origin"]), max(one.width for one in several)
        while len(starts := np.unique(starts // width * width)) > MOST_ORIGINS:
            width *= 2
        columns["origin"] = starts.searchsorted(columns["origin"], "right") - 1
        found = sum_arrays({name: columns.pop(name) for name in ("sample", "origin", "step")}, columns)
        return cls(found | {"origin": starts[found["origin"]]}, width)


@dataclass(frozen=True)
class SumTables:
    """In each frame, `rows` counts scored rows. A term has its sum and, as `term:rows`, its rows or their weight."""

    cells: pd.DataFrame
    """By sample, step (0 if unknown) and day (0 without calendar bins): rows, terms, LEFT_OUT and FLAGGED counts."""
    series: pd.DataFrame
    """The same by sample and id0, id1 and so on."""
    periods: pd.DataFrame
    """By sample and time (the local start of a period, in microseconds if `dated`): loss, error, and in `rows` the
    rows or their weight."""
    period_width: int
    dated: bool
    week: pd.DataFrame
    """The same by sample, weekday (Monday is 0) and hour (-1 for daily data). Empty for coarser data."""
    extracts: pd.DataFrame
    """The worst stretch of each of the worst series: sample, ids, time, step, actual, forecast, lower, upper."""
    rankings: Rankings
    """For the rows of `cells`."""
    revised: int
    """Actuals of the forecast table that the table of actuals overrode."""
    same_forecasts: bool | None = None
    """Whether every origin gave a time the same forecast. None if no time has several."""
    remarks: tuple[Remark, ...] = ()
    calibration: pd.DataFrame | None = None
    """By sample and quantile: the actuals `atOrBelow` it, of so many `rows`."""
    segments: Segments | None = None
    levels: Mapping[str, Level] = field(default_factory=dict)
    members: Any = None
    """A batch's partial sums for the levels, which `merge_batches` turns into `levels`."""
    origins: OriginSums | None = None
    """None without skill or coverage, and in reports that were stored before these sums were kept."""

    def arrays(self, table: str) -> FrameOrColumns:
        """One of the tables as it is held, for a caller that only reads its columns."""
        return vars(self)[table]

    @property
    def id_columns(self) -> list[str]:
        return [name for name in self.arrays("extracts") if name.startswith("id")]

    @property
    def loss(self) -> str:
        """The term that ranks series and periods: absolute error, wrong classes, or pinball loss."""
        return next(str(metric.loss) for metric in LEADING_LOSSES if metric.loss in self.arrays("cells"))

    @classmethod
    def merge(cls, several: Sequence[SumTables]) -> SumTables:
        """Only the sums that all of them have are kept."""
        first = several[0]
        if len(several) == 1:
            return first
        keys = ["sample", *first.id_columns]
        frames = with_common_labels([frame for one in several for frame in (one.series, one.extracts)])
        series = add_up(frames[::2], keys)
        worst = series.iloc[worst_series(series, first.loss)][keys]
        scored, drawn = (_stacked(some, keys) for some in (frames[::2], frames[1::2]))
        scored = scored[np.concatenate([own["rows"].to_numpy() > 0 for own in frames[::2]])].merge(worst)
        worst = worst[~_among(worst, scored[~_among(scored, drawn)])]  # a series is drawn whole or not at all
        stacked = {name: np.concatenate([one.periods[name] for one in several]) for name in first.periods.columns}
        periods, width = coarsen(stacked, max(one.period_width for one in several), first.dated)
        cells, rankings = add_up_ranked([one.cells for one in several], [one.rankings for one in several], CELL_KEYS)
        answers = {one.same_forecasts for one in several} - {None}
        calibrations = [one.calibration for one in several if one.calibration is not None]
        segments = [one.segments for one in several if one.segments is not None]
        origins = [one.origins for one in several if one.origins is not None]
        return cls(
            cells,
            series,
            periods,
            width,
            first.dated,
            add_up([one.week for one in several], ["sample", "weekday", "hour"]),
            _worst_stretches(worst.merge(pd.concat(frames[1::2])), keys),
            rankings,
            sum(one.revised for one in several),
            all(answers) if answers else None,
            merge_remarks(remark for one in several for remark in one.remarks),
            add_up(calibrations, ["sample", "quantile"]) if len(calibrations) == len(several) else None,
            _merge_segments(segments) if len(segments) == len(several) else None,
            {
                name: _merge_levels([one.levels[name] for one in several])
                for name in first.levels
                if all(name in one.levels for one in several)
            },
            origins=OriginSums.pooled(origins) if len(origins) == len(several) else None,
        )


for _name in FRAMES:
    setattr(SumTables, _name, _made_when_read(_name))


def _merge_segments(several: Sequence[Segments]) -> Segments:
    keys = label_columns(several[0].cells)
    cells, rankings = add_up_ranked([one.cells for one in several], [one.rankings for one in several], keys)
    check_segment_count(len(cells.drop_duplicates([key for key in keys if key not in CELL_KEYS])))
    return Segments(cells, add_up([one.series for one in several], label_columns(several[0].series)), rankings)


def _merge_levels(several: Sequence[Level]) -> Level:
    return Level(*(add_up(frames, label_columns(frames[0])) for frames in zip(*several, strict=True)))


def label_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that are keys, not sums."""
    return [name for name in frame.columns if _LABEL.fullmatch(name)]


def with_common_labels(frames: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Ids and segments whose types differ between frames become text, so that 6 and "6" are one, as in `score`."""
    found = list(frames)
    for name in (name for name in label_columns(found[0]) if name.startswith(("id", "by"))):
        columns = [pa.chunked_array(pa.array(frame[name], from_pandas=True)) for frame in found if len(frame)]
        if len({column.type for column in columns if column.null_count < len(column)}) > 1:
            found = [frame.assign(**{name: _texts(frame[name])}) for frame in found]
    return found


def _texts(column: pd.Series) -> pd.Series:
    return as_pandas(pa.chunked_array(as_text(pa.array(column, from_pandas=True)))).set_axis(column.index)


def add_up(frames: Sequence[pd.DataFrame], keys: Sequence[str]) -> pd.DataFrame:
    return add_up_ranked(frames, [None], keys)[0]


def add_up_ranked(
    frames: Sequence[pd.DataFrame], rankings: Sequence[Rankings], keys: Sequence[str]
) -> tuple[pd.DataFrame, Rankings]:
    """Add up the sums that all frames have, in the order of the keys. A sum that is NaN anywhere stays so."""
    shared = [name for name in frames[0].columns if all(name in frame.columns for frame in frames)]
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    stacked = filled[0] if len(filled) == 1 else pd.concat(with_common_labels(filled), ignore_index=True)
    groups = number_rows(np.zeros(len(stacked), np.int8), *(stacked[name] for name in keys), sort=True)
    example = first_rows(groups)
    columns = {name: stacked[name].take(example).reset_index(drop=True) for name in keys}
    for name in (name for name in shared if name not in keys and not _LABEL.fullmatch(name)):
        values = stacked[name].to_numpy()
        columns[name] = np.bincount(groups, values, len(example)).astype(values.dtype, copy=False)

    # A frame with no scored rows has no rankings, and needs none.
    ranked = list(zip(frames, rankings, strict=False))
    if all(own is None for own in rankings) or any(own is None and frame["rows"].any() for frame, own in ranked):
        return pd.DataFrame(columns, copy=False), None
    members: list[list[Ranking]] = [[] for _ in example]
    for group, ranking in zip(
        groups, (one for frame, own in ranked for one in own or [None] * len(frame)), strict=True
    ):
        members[group] += [] if ranking is None else [ranking]
    return pd.DataFrame(columns, copy=False), in_parallel(members, lambda some: Ranking.merge(some) if some else None)


def coarsen(periods: Mapping[str, Array], width: int, dated: bool) -> tuple[dict[str, Array], int]:
    """Sums by time, in the finest periods, from a given width up, of which there are few enough to draw."""
    times = periods["time"]
    distinct = pd.unique(times)
    for wider in (size for size in (DATED_WIDTHS if dated else INTEGER_WIDTHS) if size >= width):
        width = wider
        if len(distinct) > 4 * MOST_PERIODS and len(pd.unique(distinct[: 4 * MOST_PERIODS] // width)) > MOST_PERIODS:
            continue
        if len(distinct := pd.unique(distinct // width) * width) <= MOST_PERIODS:
            break
    starts = np.sort(distinct)
    keys = {"sample": periods["sample"], "time": starts.searchsorted(times, "right") - 1}
    found = sum_arrays(keys, {name: periods[name] for name in ("rows", "loss", "error")})
    return found | {"time": starts[found["time"]]}, width


def worst_series(series: FrameOrColumns, loss: str) -> Array:
    """The positions of the few series with the most loss, then of those that lose most to the naive."""
    candidates = _in_front(series)
    falling = -np.asarray(series[loss])[candidates]
    few = np.argpartition(falling, WORST_SERIES)[:WORST_SERIES] if len(falling) > WORST_SERIES else slice(None)
    largest = candidates[few][falling[few].argsort()]
    return pd.unique(np.concatenate([largest, losing_series(series)[:WORST_SERIES]]))


def losing_series(series: FrameOrColumns) -> Array:
    """The positions of the series with more error than the naive, worst first. Last are those where it has none."""
    if not all(term in series for term in SKILL.terms):
        return np.empty(0, np.intp)
    candidates = _in_front(series)
    naive, own = (np.asarray(series[term]) for term in SKILL.terms)
    losing = candidates[own[candidates] > naive[candidates]]
    ratio = np.divide(own[losing], naive[losing], out=np.zeros(len(losing)), where=naive[losing] > 0)
    return losing[np.lexsort((-own[losing], -ratio))]


def _in_front(series: FrameOrColumns) -> Array:
    """The positions of the scored series: out-of-sample, unless no such row was scored."""
    scored, sample = np.asarray(series["rows"]) > 0, np.asarray(series["sample"])
    return np.flatnonzero(scored & (sample == sample[scored].min(initial=1)))


def _stacked(frames: Sequence[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """The frames' keys, each with the number of its `part`."""
    parts = np.arange(len(frames)).repeat([len(frame) for frame in frames])
    return pd.concat(frames, ignore_index=True)[keys].assign(part=parts)


def _among(keys: pd.DataFrame, frame: pd.DataFrame) -> Array:
    """Which rows of keys occur in a frame."""
    found = keys.reset_index(names="row").merge(frame[keys.columns])["row"]
    return keys.index.isin(found)


def last_largest(values: Array) -> int:
    """The position of the last value that is the largest, apart from rounding."""
    return int(np.flatnonzero(values >= values.max() * (1 - 1e-9))[-1])


def worst_stretch(losses: Array) -> slice:
    """The run of as many times as a chart can show that has the most loss. Of equal ones it is the latest."""
    running = np.append(0, np.nan_to_num(losses, posinf=0).cumsum())
    length = min(EXTRACT_TIMES, len(losses))
    start = last_largest(running[length:] - running[: len(running) - length])
    return slice(start, start + length)


def _worst_stretches(extracts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    once = extracts.sort_values(["time", "step"]).drop_duplicates([*keys, "time", "actual"])  # clocks repeat an hour
    errors = (once["forecast"] - once["actual"]).abs().to_numpy()
    kept = [own[worst_stretch(errors[own])] for own in once.groupby(keys).indices.values()]
    return once.iloc[np.sort(np.concatenate([np.empty(0, np.intp), *kept]))].reset_index(drop=True)
