"""The report page."""

from __future__ import annotations

from aheadscore.errors import plural
from aheadscore.metrics.catalog import CONFUSION
from aheadscore.pages import over_time, tables
from aheadscore.pages.classes import class_charts
from aheadscore.pages.horizon import by_step
from aheadscore.pages.rendering import render
from aheadscore.pages.verdict import judge
from aheadscore.pages.view import View
from aheadscore.pages.words import moment
from aheadscore.prepare.times import DAY
from aheadscore.results import Report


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
        over_time=over_time.over_time(view),
        against_actuals=over_time.against_actuals(view),
        bias=over_time.bias_by_calendar(view),
        worst_series=tables.worst_series(view),
        counts=tables.counts(view),
        settings=tables.settings(view),
    )


def _scope(view: View) -> list[str]:
    """What the verdict covers."""
    if not view.rows:
        return []
    sum_tables = view.report.sum_tables
    times, grain = view.own(sum_tables.periods)["time"], DAY if sum_tables.dated else 1
    ends = dict.fromkeys(moment(int(time) // grain * grain, sum_tables.dated) for time in (times.min(), times.max()))
    dates = "about " * (sum_tables.period_width > grain) + " to ".join(ends)
    ahead = [f"up to {view.distance(view.horizon)} ahead"] if view.horizon else []
    return [f"{len(view.series):,} series", plural(view.rows, "row"), dates, *ahead]
