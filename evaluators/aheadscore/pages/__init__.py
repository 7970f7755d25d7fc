"""Self-contained pages: a report, a comparison, a leaderboard, an explanation, an alert, and the fleet."""

from __future__ import annotations

from aheadscore.errors import InputError
from aheadscore.explaining.explanation import Explanation
from aheadscore.pages.comparison import comparison_page
from aheadscore.pages.explanation import explanation_page
from aheadscore.pages.fleet import fleet_page
from aheadscore.pages.leaderboard import leaderboard_page
from aheadscore.pages.report import report_page
from aheadscore.results import Report
from aheadscore.results.comparison import Comparison
from aheadscore.results.leaderboard import Leaderboard

__all__ = ["fleet_page", "to_html"]


def to_html(report: Report | Comparison | Leaderboard | Explanation, title: str | None = None) -> str:
    """A result as one page that needs no network. `title` names what was scored."""
    if isinstance(report, Report):
        return report_page(report, title)
    if isinstance(report, Explanation):
        return explanation_page(report, title)
    if isinstance(report, Comparison):
        return comparison_page(report, title)
    if isinstance(report, Leaderboard):
        return leaderboard_page(report, title)
    raise InputError(
        f"to_html takes what aheadscore.score, .compare, .rank or .explain returns, not a {type(report).__name__}."
    )
