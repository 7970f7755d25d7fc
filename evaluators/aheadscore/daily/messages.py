"""What people are told of an alert or a failure: a title and a few short lines, as plain text."""

from __future__ import annotations

import re
from datetime import date
from typing import Literal, NamedTuple

from aheadscore.daily.alerts import Episode
from aheadscore.pages.alert import finding_in_prose, headline
from aheadscore.pages.states import ending_of, status_of
from aheadscore.pages.words import clip
from aheadscore.scrubbing import printable

_WITHIN_MARKUP = re.compile(r"(?<=[@<\]])(?=\S)|(?<=:)(?=//)|(?<=&)(?=#?\w+;)")

Kind = Literal["info", "success", "warning", "failure"]


class Message(NamedTuple):
    title: str
    body: str
    kind: Kind


def about_alert(model: str, episode: Episode, day: date, url: str | None, told_before: bool) -> Message:
    alert, fault = episode.as_json(model, day, "open"), episode.fault
    subject = f"{clip(model)} version {episode.version}"
    what, where = f"{finding_in_prose(alert)}.", f"In {subject}, {fault.where}, since {fault.since}."
    if not alert["ended"]:
        title = f"{'Still open' if told_before else 'Alert'}: {subject}. {headline(alert)}"
        return _message(title, [what, where, *fault.details()], url, "warning")
    title = f"{'Already over' if episode.missed else ending_of(alert)}: {subject}, alert of {fault.since}"
    lines = [f"{status_of(alert)}.", f"It was: {fault.finding}.", where]
    return _message(title, lines, url, "info" if episode.reason else "success")


def about_failure(model: str, day: date, failure: str, url: str) -> Message:
    advice = "Check the job's config and sources with `aheadscore check`."
    lines = [f"The daily job failed for {clip(model)} on {day}.", failure, advice]
    return _message(f"Failed: {clip(model)} is not being scored", lines, url, "failure")


def _message(title: str, lines: list[str], url: str | None, kind: Kind) -> Message:
    return Message(_as_text(title, 200), "\n".join([*(_as_text(line, 600) for line in lines), url or ""]).strip(), kind)


def _as_text(text: str, most: int) -> str:
    """One line, in which an invisible space breaks whatever a chat would take for a mention, a tag or a link."""
    return _WITHIN_MARKUP.sub("\N{ZERO WIDTH SPACE}", " ".join(printable(clip(text, most)).split()))
