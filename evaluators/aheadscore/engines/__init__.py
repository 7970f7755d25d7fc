"""Engines hand over whole series: from memory, from a split on disk, or on Spark's executors."""

from aheadscore.engines.job import Job, open_job

__all__ = ["Job", "open_job"]
