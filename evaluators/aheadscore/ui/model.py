"""A watched model's page: any span of days beside the span before it, with its versions and its alerts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import accumulate, groupby
from typing import Any

from fastapi import Response
from fastapi.responses import RedirectResponse

from aheadscore.daily.calendar import TREND_DAYS, before, sample_days
from aheadscore.daily.decisions import mute
from aheadscore.daily.publishing import standing_alerts
from aheadscore.daily.span import Span, joined_rows
from aheadscore.daily.watched import Watched
from aheadscore.errors import InputError
from aheadscore.explaining.search import LEAST_BLOCKS
from aheadscore.pages.fleet import Model
from aheadscore.pages.tables import side_by_side
from aheadscore.table.kept.storing import MOST_KEPT
from aheadscore.tracking.evaluated import overall_metrics
from aheadscore.tracking.record import Entry
from aheadscore.tracking.server import Server
from aheadscore.ui.address import DAYS, Address, as_day
from aheadscore.ui.cache import Cache
from aheadscore.ui.narrowing import HeldRows
from aheadscore.ui.page import page
from aheadscore.ui.views import Before, Selection, show

MOST_ROWS = MOST_KEPT
FROM_SUMS = "So the figures come from the stored sums, which cannot be narrowed to a segment, a bin or a series."


class ModelPage:
    def __init__(self, watched: Watched, server: Server, address: Address, cache: Cache) -> None:
        self._watched, self._address, self._cache = watched, address, cache
        self._kept = watched.open(server)
        self._record = self._kept.record

    def mute(self, form: Mapping[str, str]) -> Response:
        mute(self._kept, as_day(form.get("until", "")), form.get("reason", ""))
        return RedirectResponse(self._address.to({}), 303)

    def show(self, may_mute: bool) -> Response:
        first, last = self._days()
        length = (last - first).days + 1
        earlier = before(first, length), before(first, 1)
        address = Address(self._address.values | {"from": str(first), "to": str(last)})
        runs = list(self._record.current(earlier[0], last).values())
        parts: dict[str, Any] = {
            "watched": self._watched,
            "unfiltered": Address({"model": self._watched.model}),
            "may_mute": may_mute,
            "alerts": self._alerts(first, last),
            "history": self._history(runs),
            "versions": sorted({run.version for run in runs}, key=int),
            "days_asked": length,
            "earlier": earlier,
            "longer": {"from": before(first, 7 * LEAST_BLOCKS[0]), "since": first, "explain": "yes"},
            "in_mlflow": self._record.link(),
        }
        try:
            span, selection = self._selection(first, last)
        except InputError as error:
            return page(self._watched.model, address, error, **parts)
        parts |= {"served": _stretches(span.runs), "days_scored": len({run.day for run in span.runs})}
        if not (address["list"] or address["save"]):
            try:
                parts |= self._beside(span, selection, first, last, earlier)
            except InputError as error:
                parts["not_before"] = str(error)
        return show(self._watched.model, address, selection, **parts)

    def _days(self) -> tuple[date, date]:
        """By default the newest 28 periods, or as many of them as hold no more rows than can be narrowed."""
        first, last = (self._address[end] for end in DAYS)
        latest = None if first and last else self._record.latest()
        end = as_day(last) if last else latest.day if latest else self._watched.day
        if first:
            if as_day(first) > end:
                raise InputError(f"The span would end on {end}, before it begins on {first}.")
            return as_day(first), end
        period = int(sample_days(latest.run.data.params.get("aheadscore.freq") if latest else None)) or 1
        start = before(end, TREND_DAYS * period - 1)
        newest_first = list(self._record.current(start, end).values())[::-1]
        totals = zip(newest_first, accumulate(map(_kept_rows, newest_first)), strict=True)
        too_early = next((run.day for run, total in totals if total > MOST_ROWS), None)
        return min(before(too_early, -1), end) if too_early else start, end

    def _selection(self, first: date, last: date) -> tuple[Span, Selection]:
        address, cache = self._address, self._cache
        span = Span(self._record, first, last, address["version"] or None, self._watched.champion, cache.get)
        filters = {key: text for key, text in address.filters.items() if key not in DAYS}
        rows, sums, notes = None, None, []
        try:
            if without := [run.day for run in span.runs if not _kept_rows(run)]:
                raise InputError(f"{len(without):,} of these days kept no rows, the last being {without[-1]}.")
            if (count := sum(map(_kept_rows, span.runs))) > MOST_ROWS:
                raise InputError(f"These days hold {count:,} rows, and the limit is {MOST_ROWS:,}.")
            rows = cache.get(("rows", span.key), lambda: HeldRows(span.rows()))
        except InputError as why:
            notes = [f"{why} {FROM_SUMS}"]
        if rows is None or (rows.settings.get("hierarchy") and not filters):  # only the sums have the upper levels
            summed = cache.get(("sums", span.key), span.report)
            sums, notes = summed.report, [*notes, *summed.notes]
        return span, Selection(rows, sums, filters, cache, notes=notes)

    def _beside(
        self, span: Span, now: Selection, first: date, last: date, earlier: tuple[date, date]
    ) -> dict[str, Any]:
        """The two spans' figures and, if both have rows, how to get those of both."""
        earlier_span, then = self._selection(*earlier)
        views = {f"{first} to {last}": now.view, "{} to {}".format(*earlier): then.view}
        parts: dict[str, Any] = {"beside": side_by_side(views)}
        if now.rows and then.rows and not self._address["since"]:
            ends = (earlier_span.runs[-1], then), (span.runs[0], now)
            parts["before"] = Before(then, first, lambda: joined_rows([(run, own.table) for run, own in ends]))
        return parts

    def _alerts(self, first: date, last: date) -> list[Mapping[str, Any]]:
        """Those that are open now, and then those that were open on any of the days."""
        ended = (
            one for one in self._kept.ledger.episodes if one.ended and one.ended > first and one.fault.since <= last
        )
        past = [one.as_json(self._watched.model, date.max, one.last_state) for one in ended]
        return [*(one for one in standing_alerts(self._kept, self._watched.day)["alerts"] if not one["ended"]), *past]

    def _history(self, runs: Sequence[Entry]) -> Model:
        """As the fleet page has it. A version that lasts to the end of these runs did not end within them."""
        trend = [
            {
                "day": str(run.day),
                "version": run.version,
                "status": run.tag("status"),
                "aliases": list(filter(None, run.tag("aliases").split(","))),
                "metrics": overall_metrics(run.run),
            }
            for run in runs
        ]
        lasting = {*self._kept.ledger.deployed, *(run.version for run in runs if run.day == runs[-1].day)}
        return Model(self._watched.model, versions=[{"version": one} for one in sorted(lasting)], trend=trend)


def _kept_rows(run: Entry) -> int:
    return int(run.tag("kept_rows") or 0)


def _stretches(runs: Sequence[Entry]) -> list[tuple[str, date, date]]:
    """Each version with the first and last day of a stretch in which the figures are of its forecasts."""
    days = {day: " and ".join(run.version for run in own) for day, own in groupby(runs, lambda run: run.day)}
    return [(versions, (own := list(same))[0], own[-1]) for versions, same in groupby(days, days.__getitem__)]
