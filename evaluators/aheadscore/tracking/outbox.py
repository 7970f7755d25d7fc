"""Sending each message once, although jobs are repeated, killed and run side by side.

A tag says what was last sent on a topic, and by which attempt. A param can be written only once, so the job that writes
an attempt's param is the one that makes it. Another job waits for the outcome, and takes over if none comes.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from secrets import token_hex

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from aheadscore.tracking.side_runs import LAST_IN_LISTS, SideRuns, clock

LONGEST_SENDING = 20_000
"""Milliseconds after which an attempt with no outcome is taken to have been killed."""
_TAG, _SENT, _ATTEMPT = "aheadscore.messages", "aheadscore.sent.", "aheadscore.attempt."


class Outbox:
    def __init__(self, side: SideRuns, key: str, name: str) -> None:
        self._side, self._client, self._key, self._name = side, side.server.client, key, name

    def last_sent(self, topic: str) -> str:
        """The event that was last sent on a topic. It is empty if none was."""
        return next((_outcome(run, topic)[1] for run in self._side.find(_TAG, self._key)), "")

    def send(self, topic: str, event: str, deliver: Callable[[], object]) -> None:
        """Call `deliver`, unless another job has sent this event. If it raises, the event counts as not sent."""
        run = self._side.one(_TAG, self._key, self._name, LAST_IN_LISTS)
        attempt, ours = _outcome(run, topic)[0], False
        while not ours:
            attempt += 1
            run, ours = self._claim(run, topic, attempt)
            if (sent := _outcome(run, topic)[1]) == event:
                return
        try:
            deliver()
            sent = event
        finally:
            self._side.tag(run, {_SENT + topic: f"{attempt} {sent}"})

    def _claim(self, run: Run, topic: str, attempt: int) -> tuple[Run, bool]:
        """The run as it is now, and whether the attempt is ours to make. If it is not, it is over."""
        run_id, name, ours = run.info.run_id, f"{_ATTEMPT}{topic}.{attempt}", f"{clock()} {token_hex(4)}"
        with suppress(MlflowException):
            self._client.log_param(run_id, name, ours, synchronous=True)
        run = self._client.get_run(run_id)
        holder = run.data.params.get(name, ours)
        deadline = min(int(holder.split()[0]), clock()) + LONGEST_SENDING
        while holder != ours and _outcome(run, topic)[0] < attempt and clock() < deadline:
            time.sleep(0.5)
            run = self._client.get_run(run_id)
        return run, holder == ours


def _outcome(run: Run, topic: str) -> tuple[int, str]:
    attempt, _, event = run.data.tags.get(_SENT + topic, "0").partition(" ")
    return int(attempt), event
