"""The run that holds a day's fleet page."""

from __future__ import annotations

from datetime import date

from aheadscore.tracking.registry import pages
from aheadscore.tracking.server import Server

_TAG = "aheadscore.fleet"
_PAGE = "fleet.html"


def log_fleet_page(server: Server, experiment: str, day: date, html: str) -> str:
    """Put the page in the day's one run, replacing an earlier job's page. Returns the link that opens it."""
    client, experiment_id = server.client, server.ensure_experiment(experiment)

    def search(condition: str) -> list[str]:
        runs = pages(client.search_runs, [experiment_id], f"tags.`{_TAG}` {condition}", order_by=["start_time"])
        return [run.info.run_id for run in runs]

    if not search(f"= '{day}'"):
        client.create_run(experiment_id, tags={_TAG: str(day)}, run_name=f"fleet {day}")
    run_id, *raced = search(f"= '{day}'")
    client.log_text(run_id, html, _PAGE)
    for running in search("LIKE '%' AND attributes.status = 'RUNNING'"):  # this run, and those of killed jobs
        with server.unless_deleted(running):
            client.set_terminated(running)
    for other in raced:
        client.delete_run(other)
    return server.run_link(experiment_id, run_id, _PAGE)
