"""An alert's own run, which holds its page. A day's run may be replaced, but this one stays, and so does its link."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import date
from typing import Any

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from aheadscore.pages.alert import Evidence, alert_page
from aheadscore.pages.states import status_of
from aheadscore.pages.words import statement
from aheadscore.tracking.files import write_file
from aheadscore.tracking.paragraphs import as_text, link, run_note
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.side_runs import digest

PAGE = "alert.html"
_TAG = "aheadscore.alert"
_SHOWN = "aheadscore.shown"
_AS_OF = "aheadscore.as_of"

Json = Mapping[str, Any]


def alert_link(record: DailyRecord, alert: Json) -> str | None:
    """The address of a page that states the alert. If MLflow refuses that page, it is that of the model's runs."""
    try:
        run = _run_of(record, alert)
        if _SHOWN not in run.data.tags:
            _write(record, run, alert, Evidence(), {_SHOWN: "statement"})
    except (MlflowException, OSError):
        return record.link() or record.server.model_link(record.model, alert["version"])
    return _page_link(record, run)


def show_alert(record: DailyRecord, alert: Json, today: date, sources: object, gather: Callable[[], Evidence]) -> None:
    """Bring the alert's page up to date. `gather` is called only if the alert or its `sources` have changed."""
    run, shown = _run_of(record, alert), digest(statement(alert), status_of(alert), record.link(), sources)
    later = run.data.tags.get(_AS_OF, "") > str(today)  # a job for an earlier day knows less than the page does
    if run.data.tags.get(_SHOWN) != shown and not later:
        _write(record, run, alert, gather(), {_AS_OF: str(today), _SHOWN: shown})


def _run_of(record: DailyRecord, alert: Json) -> Run:
    name = f"Alert: {alert['model']} v{alert['version']}, {alert['rule']} since {alert['since']}"
    return record.side.one(_TAG, digest(alert["model"], alert["id"]), name)


def _write(record: DailyRecord, run: Run, alert: Json, evidence: Evidence, marks: Mapping[str, str]) -> None:
    write_file(record.server.client, run, PAGE, alert_page(alert, evidence))
    links = {"Open the alert's page": _page_link(record, run), **evidence.links}
    note = run_note(
        run,
        " · ".join([f"**{as_text(status_of(alert))}**", *(link(words, url) for words, url in links.items())]),
        as_text(statement(alert), 2_000),
    )
    record.side.tag(run, {**note, **marks})


def _page_link(record: DailyRecord, run: Run) -> str:
    return record.server.run_link(run.info.experiment_id, run.info.run_id, PAGE)
