"""What aheadscore writes into MLflow's descriptions: a marked paragraph of Markdown, beside the user's own text.

A link in a description takes a plain click, which one in MLflow's preview of a page does not.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any
from urllib.parse import quote

from mlflow.entities import Run

from aheadscore.pages.fleet import fleet_models, fleet_verdict
from aheadscore.pages.states import mute_of
from aheadscore.pages.words import clip, statement

DESCRIPTION = "mlflow.note.content"
LONGEST = 5_000
"""The most characters that MLflow keeps of a description."""
START, END = "<!-- aheadscore -->", "<!-- /aheadscore -->"
STATES = {"ok": "No alert", "alert": "ALERT", "failed": "FAILED", "waiting": "Waiting"}
UNSEEN_START = "\N{INVISIBLE SEPARATOR}"
"""Follows a state's word in place of START, as the registry's table shows the start of a description as plain text."""
_STARTS = rf"(?:(?:Healthy|ALERT|FAILED|Waiting) )?{START}|(?:{'|'.join(STATES.values())}){UNSEEN_START}"
_OURS = re.compile(rf"(?:{_STARTS})(?:(?!{START}|{UNSEEN_START}).)*?{END}", re.DOTALL)
_MARKUP = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])")
_LIST_ROOM = 3_000

Json = Mapping[str, Any]


def as_text(text: object, most: int = 600) -> str:
    """Text that Markdown shows as it is, within one line."""
    line = " ".join(clip(text, most).replace(UNSEEN_START, "").split())
    return _MARKUP.sub(r"\\\g<0>", line).replace("&", "&amp;").replace("<", "&lt;")


def link(words: str, url: str | None) -> str:
    return f"[{words}]({quote(url, safe=':/?#&=%@+,;')})" if url else ""


def bullets(lines: Iterable[str]) -> str:
    """A list, cut short where it would crowd the description."""
    items = [f"- {line.strip()}" for line in lines]
    kept = sum(length <= _LIST_ROOM for length in accumulate(map(len, items)))
    return "\n".join([*items[:kept], *([f"- And {len(items) - kept:,} more."] if items[kept:] else [])])


def alert_line(alert: Json) -> str:
    """What to check is left to the alert's page, as MLflow folds a long description away, links and all."""
    brief = re.sub(r" Check [^.]*\.$", "", statement(alert))
    muted = f" **{as_text(mute_of(alert))}**" if alert.get("muted") else ""
    return f"{link('Open the alert', alert['url'])}: {as_text(brief)}{muted}".removeprefix(": ")


def with_paragraph(description: str | None, *blocks: str, state: str | None = None, first: bool = False) -> str:
    """The description with these blocks in place of our earlier ones, or else at its end. No blocks remove ours."""
    text, body = description or "", "\n\n".join(filter(None, blocks))
    start = f"{STATES[state]}{UNSEEN_START} " if state else f"{START}\n\n"
    paragraph = f"{start}{body}\n\n{END}" if body else ""
    if not (ours := _OURS.search(text)):
        return "\n\n".join(filter(None, [paragraph, text] if first else [text, paragraph]))
    before, after = text[: ours.start()], text[ours.end() :]
    if paragraph:
        return before + paragraph + after
    return before.removesuffix("\n\n") + after if before else after.removeprefix("\n\n")


def run_note(run: Run, *blocks: str) -> dict[str, str]:
    """The tag that puts these blocks in a run's description, unless it has them or has no room.

    They come first, since MLflow folds all but the first lines away.
    """
    old = run.data.tags.get(DESCRIPTION, "")
    new = with_paragraph(old, *blocks, first=True)
    return {DESCRIPTION: new} if new != old and len(new) <= LONGEST else {}


def alerts_note(run: Run, alerts: Sequence[Json]) -> dict[str, str]:
    """For a day's run: the alerts that were open on it."""
    return run_note(run, *(["**Alerts on this day**", bullets(map(alert_line, alerts))] if alerts else []))


def fleet_note(summary: Json) -> list[str]:
    """For the fleet's run: the page's headline, and a line for each failure and alert."""
    models, lines = fleet_models(summary), []
    for model in models:
        if model.failure is not None:
            failure = as_text(f"{model.model} failed: {model.failure}", 300)
            lines.append(f"{failure} {link('Open the model', model.url)}")
        lines += map(alert_line, model.alerts)
        lines += (f"{status}. {alert_line(alert)}" for status, alert in model.ended_alerts if alert.get("reason"))
    return [f"**{fleet_verdict(models)[1]}**", bullets(lines)]
