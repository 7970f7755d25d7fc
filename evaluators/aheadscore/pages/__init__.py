"""Self-contained pages: a report, a comparison, and the fleet of deployed models."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aheadscore.errors import InputError
from aheadscore.pages.fleet import fleet_page
from aheadscore.pages.report import report_page
from aheadscore.results import Report

if TYPE_CHECKING:
    from aheadscore.results.comparison import Comparison

__all__ = ["fleet_page", "to_html"]


def to_html(report: Report | Comparison, title: str | None = None) -> str:
    """A report or a comparison as one page that needs no network. `title` names what was scored."""
    if isinstance(report, Report):
        return report_page(report, title)

    from aheadscore.pages.comparison import comparison_page
    from aheadscore.results.comparison import Comparison  # SciPy loads only for a comparison

    if not isinstance(report, Comparison):
        raise InputError(f"to_html takes what aheadscore.score or .compare returns, not a {type(report).__name__}.")
    return comparison_page(report, title)
