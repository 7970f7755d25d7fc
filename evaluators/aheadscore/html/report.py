"""The report page."""

from __future__ import annotations

from aheadscore.errors import plural
from aheadscore.html import tables, timeline
from aheadscore.html.classes import class_charts
from aheadscore.html.horizon import by_step
from aheadscore.html.rendering import render
from aheadscore.html.verdict import judge
from aheadscore.html.view import View
from aheadscore.html.words import moment
from aheadscore.metrics.catalog import CONFUSION
from aheadscore.report import Report
from aheadscore.tables.times import DAY


def report_page(report: Report, title: str | None) -> str:
    view = View(report)
    confusion = {name: view.total(name) for name in CONFUSION if name in view.side("all").sums and view.rows}
    return render(
        "report.html",
        title=title or f"Accuracy of {report.settings['columns']['forecast'] or 'the quantiles'}",
        scope=_scope(view),
        view=view,
        verdict=judge(view),
        scorecard=tables.scorecard(view),
        by_step=by_step(view),
        confusion=confusion,
        class_charts=class_charts(view),
        over_time=timeline.over_time(view),
        against_actuals=timeline.against_actuals(view),
        bias=timeline.bias_by_calendar(view),
        worst_series=tables.worst_series(view),
        counts=tables.counts(view),
        settings=tables.settings(view),
    )


def _scope(view: View) -> list[str]:
    """What the verdict covers."""
    if not view.rows:
        return []
    tally = view.report.tally
    times, grain = view.own(tally.periods)["time"], DAY if tally.dated else 1
    ends = dict.fromkeys(moment(int(time) // grain * grain, tally.dated) for time in (times.min(), times.max()))
    dates = "about " * (tally.period_width > grain) + " to ".join(ends)
    ahead = [f"up to {view.distance(view.horizon)} ahead"] if view.horizon else []
    return [f"{len(view.series):,} series", plural(view.rows, "row"), dates, *ahead]
