"""The all / bin / samplesAhead report."""

from aheadscore.results.report import Report

__all__ = ["Report"]
