"""The doubts that columns raise before any row is scored. `rules.DOUBTS` lists all."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.columns import proposals
from aheadscore.columns.header import Header, match, numbers_among
from aheadscore.columns.parts import Columns, TimeRange
from aheadscore.columns.rules import USUAL_NAMES
from aheadscore.errors import Answer, Doubt, as_keywords, listing
from aheadscore.options import Options
from aheadscore.read.base import SAMPLE_ROWS, Kind, Source, column_key
from aheadscore.read.cells import as_text, likeness
from aheadscore.read.contents import contents_of


def unread(source: Source, roles: Columns, options: Options, extra: Collection[str] = ()) -> list[str]:
    """The columns that play no part and are not ignored. The numbers that pandas gives its rows are none."""
    header = Header(source, options)
    header.claim(*roles.wanted(source, options), *extra, *(source.index if source.numbered else ()))
    return [name for name in source.columns if name not in header.claimed and source.holds_cells(name)]


def check_horizon(header: Header, keys: Columns) -> None:
    """A date that is taken as the time may be the day of issue, if another column could say how far ahead a row is."""
    options, source = header.options, header.source
    known = keys.origin or keys.step or options.steps or any(layout.steps for layout in keys.layouts)
    if known or options.time_col is not None or options.task == "classification":
        return

    def is_the_time_again(name: str) -> bool:
        in_folders = name in source.folder_keys and column_key(name) in USUAL_NAMES["time"]
        return in_folders or (keys.time is not None and source.first_cells(name).equals(source.first_cells(keys.time)))

    unused = header.unused()
    dates = [name for name in header.dates() if name in unused and not is_the_time_again(name)]
    found = [*dates, *(name for name in unused if proposals.is_like("step", name))]
    if keys.time and column_key(keys.time) not in USUAL_NAMES["time"] and proposals.is_like("origin", keys.time):
        found += [name for name in unused if proposals.is_like("period", name) and name not in found]
    if found:
        finding = f"No origin or step is known in {source.name}, and {listing(found)} could give one, or be the time."
        answers = [*proposals.for_time(header, keys), options.ignoring(*found)]
        raise Doubt(finding, "Name its part, or put it in ignore_cols.", answers, options.ignoring(*found))


def check_fitted(source: Source, roles: Columns, options: Options) -> None:
    """MLForecast's fitted values have folds or one horizon, and nothing else tells them from a user's forecasts."""
    is_told = roles.origin or roles.sample or options.train_end is not None or options.step_col or options.steps
    if is_told or roles.time is None or not any(layout.may_be_fitted for layout in roles.layouts):
        return
    if roles.step and not match(source.columns, "fold"):
        whole = source.reopened(options.model_copy(update={"where": None})) if options.where else source
        if len(whole.distinct({roles.step: Kind.ID})) > 1:
            return
    last = pc.max(source.distinct({roles.time: Kind.TIME})[roles.time]).as_py()
    as_fitted: Answer = {"train_end": last if isinstance(last, int) else str(last)}
    as_forecasts: Answer = {"step_col": roles.step} if roles.step else {"steps": "from-start"}
    if last is not None:
        raise Doubt(
            f"The columns of {source.name} are those of MLForecast's fitted values, which are in-sample. "
            "If it holds forecasts, say how to count their steps instead.",
            f"Pass {as_keywords(as_fitted)} or {as_keywords(as_forecasts)}.",
            [as_fitted, as_forecasts],
        )


def check_same_series(
    sources: Sequence[Source],
    roles: Sequence[Columns],
    options: Options,
    extra: Collection[str],
    spans: Sequence[TimeRange | None],
) -> None:
    """The forecasts and the actuals must agree in an unread column that describes each series, such as its unit."""
    if sources[0] is sources[1] or roles[1].id or options.series_col == ():
        return
    keyed = all(own.series for own in roles)

    def by_series(table: int, name: str) -> pd.Series:
        """A column's values by series. The first rows often show that it is no such column, and then give it alone."""
        source, series = sources[table], roles[table].series if keyed else ()
        columns = [*series, name]
        found = _values(pa.table([source.first_cells(own)[:SAMPLE_ROWS] for own in columns], columns))
        if (found.index.is_unique or options.aggregate) and not (numbers_among(found) % 1).any():
            return _values(source.distinct(dict.fromkeys(columns, Kind.ID), roles[table].window(spans[table])))
        return found

    own_columns = unread(sources[0], roles[0], options, extra)
    for name in unread(sources[1], roles[1], options, extra):
        if not (own := match(own_columns, name)) or not (ours := by_series(0, own)).index.is_unique:
            continue
        if (
            contents_of(pa.array(ours[:SAMPLE_ROWS], pa.string()), options) == "dates"
            or (numbers_among(ours.unique()) % 1).any()
        ):
            continue
        theirs = by_series(1, name)
        are_added = options.aggregate and not theirs.index.is_unique  # so that one store would meet all stores' sum
        pairs = ours.to_frame("ours").join(theirs.rename("theirs"), how="inner").query("ours != theirs")
        if len(pairs) and (theirs.index.is_unique or are_added):
            one, other = min(map(tuple, pairs.to_numpy()))
            raise Doubt(
                f"{own!r} holds {one!r} in the forecasts where the actuals have {other!r}, so the two tables seem to "
                "be of different things.",
                "Pass the actuals that belong to these forecasts or, if that column does not matter, "
                f"ignore_cols={options.ignoring(own)['ignore_cols']!r}.",
                [{"series_col": [*roles[0].series, own]}] if are_added else [],
                options.ignoring(own),
            )


def _values(table: pa.Table) -> pd.Series:
    """The distinct values of the last column as they are compared, indexed by the other columns."""
    *ids, values = (as_text(column).to_pandas() for column in [*table.columns[:-1], likeness(table.columns[-1])])
    rows = pd.concat([*(ids or [values.isna()]), values], axis=1, ignore_index=True).dropna().drop_duplicates()
    return rows.set_index(list(rows.columns[:-1]))[rows.columns[-1]].loc[lambda values: values != ""]


def check_event_id(sources: Sequence[Source], roles: Sequence[Columns], options: Options) -> None:
    """Labels that came later have a time of their own, which would join them to the events of that time."""
    (log, labels), (events, outcomes) = sources, roles
    named = (events.time or "", *Header(labels, options).as_typed(options.time_col))
    if (
        options.task != "classification"
        or outcomes.id
        or outcomes.time in {None, *(match(labels.columns, name) for name in named)}
    ):
        return
    if found := proposals.for_event_id(labels, unread(log, events, options), unread(labels, outcomes, options)):
        finding = f"{outcomes.time!r} in {labels.name} may be when each label came, and not the time of its event."
        raise Doubt(finding, "Name the events' id with id_col.", [*found, {"time_col": outcomes.time}])
