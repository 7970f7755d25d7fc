"""The all / bin / samplesAhead report."""

from aheadscore.report.report import Report

__all__ = ["Report"]
