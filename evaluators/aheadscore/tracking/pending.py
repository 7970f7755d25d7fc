"""A model's forecasts that no day's run holds yet, as files in a run of their own.

A file is never written twice. A job adds one with all that it has read, and only then deletes those that it has read.
So a job that is killed loses nothing, and if two race, the next reads what both have left.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from datetime import date
from pathlib import Path

from mlflow.entities import Run

from aheadscore.errors import TemporaryError
from aheadscore.tracking import private
from aheadscore.tracking.files import LostFile, read_file, write_file
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.server import is_outage
from aheadscore.tracking.side_runs import clock, digest

FOLDER = "aheadscore/pending"
MOST_READ = 3
"""Only on a store that cannot delete are there more, and the newest hold all that the others do."""
_TAG = "aheadscore.pending"
_NAME = re.compile(r"(\d+)_(\w{16})_([\d-]{10})_(-?\d+)_(\w{16})_(\d+)\.parquet")


@dataclass(frozen=True, order=True)
class PendingFile:
    """Its name says enough to tell, without reading it, that the source still holds its rows."""

    written: int
    reading: str
    """A hash of the options that chose its rows."""
    first_day: date
    newest_origin: int
    digest: str
    size: int = 0

    @property
    def path(self) -> str:
        return f"{FOLDER}/{'_'.join(map(str, astuple(self)))}.parquet"


class PendingRun:
    def __init__(self, record: DailyRecord) -> None:
        self._record, self._client, self._key = record, record.server.client, digest(record.identity)
        run = next(iter(record.side.find(_TAG, self._key)), None)
        listed = private.artifact_store(self._client, run).list_artifacts(FOLDER) if run else ()
        self._listed = {_parsed(one.path): one.file_size for one in listed}
        whole = (file for file, size in self._listed.items() if file and size in (None, file.size))
        self.files = sorted(whole, reverse=True)[:MOST_READ]
        """The newest first."""

    def read(self, file: PendingFile) -> bytes:
        with suppress(LostFile):
            return read_file(self._client, self._own_run(), file.path)
        raise TemporaryError("The kept forecasts cannot be read. Another job may have just replaced them: try again.")

    def replace_all(self, file: PendingFile | None, content: bytes = b"") -> None:
        """Leave one file, or none, in the place of those that were there."""
        newest = max((one.written for one in self.files), default=0)
        if file is not None:
            named = replace(file, written=max(clock(), newest + 1), size=len(content))
            write_file(self._client, self._own_run(), named.path, content)
        # One that is not whole may still be on its way, unless a whole one has been written since.
        for old in (one for one in self._listed if one and one.written <= newest):
            try:
                private.artifact_store(self._client, self._own_run()).delete_artifacts(old.path)
            except Exception as error:
                if is_outage(error):
                    raise

    def _own_run(self) -> Run:
        return self._record.side.one(_TAG, self._key, f"Forecasts for days to come: {self._record.model}")


def _parsed(path: str) -> PendingFile | None:
    if named := _NAME.fullmatch(Path(path).name):
        with suppress(ValueError):
            return PendingFile(
                int(named[1]), named[2], date.fromisoformat(named[3]), int(named[4]), named[5], int(named[6])
            )
    return None
