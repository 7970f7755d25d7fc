"""Where things are on an MLflow site: the names of experiments and the addresses of pages.

Databricks differs from MLflow's own server in both. What differs between registries is in registry.py.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote, urlencode, urlsplit

from aheadscore.tracking import private
from aheadscore.tracking.patience import patient
from aheadscore.tracking.registry import in_unity_catalog

_LOCAL_UI = "http://127.0.0.1:5000"


@dataclass(frozen=True)
class Site:
    """MLflow's own server, at the address that a browser uses."""

    url: str
    workspace: str | None = None

    def experiment_names(self, name: str) -> Iterator[str]:
        """The full names under which an experiment may be found. A new one gets the last."""
        yield name

    def experiment_page(self, path: str, **query: str) -> str:
        return self._page(f"experiments/{path}", **query, workflowType="machine_learning")  # or it is the GenAI view

    def model_page(self, name: str, version: str | None) -> str:
        return self._page(f"models/{quote(name, safe='')}" + (f"/versions/{version}" if version else ""))

    def metric_page(self, experiment_id: str, run_ids: Sequence[str], key: str, x_axis: str) -> str:
        chart = {"runs": list(run_ids), "metric": key, "experiments": [experiment_id], "plot_metric_keys": [key]}
        query = {name: json.dumps(value, separators=(",", ":")) for name, value in chart.items()}
        return self._page("metric", **query, x_axis=x_axis)

    def _page(self, path: str, **query: str) -> str:
        if self.workspace:
            query["workspace"] = self.workspace
        return f"{self.url}/#/{path}?{urlencode(query)}".removesuffix("?")


@dataclass(frozen=True)
class DatabricksSite(Site):
    """A Databricks workspace, where an experiment is a file in a tree of folders."""

    tracking_uri: str = "databricks"

    def experiment_names(self, name: str) -> Iterator[str]:
        """A relative name goes directly into the caller's own folder, unless it is in /Shared already.

        MLflow makes no folders, and an experiment cannot be one.
        """
        if name.startswith("/"):
            yield name
        else:
            yield f"/Shared/{name.replace('/', '-')}"
            yield f"/Users/{self._user}/{name.replace('/', '-')}"

    @cached_property
    def _user(self) -> str:
        return patient(private).databricks_user(self.tracking_uri)

    def experiment_page(self, path: str, **query: str) -> str:
        return self._page(f"experiments/{path}", **query)

    def model_page(self, name: str, version: str | None) -> str:
        if not in_unity_catalog():
            return super().model_page(name, version)
        page = f"{self.url}/explore/data/models/{quote(name.replace('.', '/'))}"
        return f"{page}/version/{version}" if version else page

    def metric_page(self, experiment_id: str, run_ids: Sequence[str], key: str, x_axis: str) -> str:
        return self.experiment_page(f"{experiment_id}/runs/{run_ids[0]}/model-metrics")

    def _page(self, path: str, **query: str) -> str:
        return f"{self.url}/ml/{path}?{urlencode(query)}".removesuffix("?")


def site_of(tracking_uri: str, browser_url: str | None = None) -> Site:
    """The site that shows a store. For a store with no web address, that is where `mlflow ui` serves by default."""
    if tracking_uri.partition(":")[0] == "databricks":
        return DatabricksSite(_base(browser_url or private.databricks_host(tracking_uri)), tracking_uri=tracking_uri)
    url = browser_url or (tracking_uri if tracking_uri.startswith("http") else _LOCAL_UI)
    return Site(_base(url), os.environ.get("MLFLOW_WORKSPACE", "").strip())  # mlflow.set_workspace sets this too


def _base(url: str) -> str:
    """The address that pages are added to, without a login or a query."""
    parts = urlsplit(url if "://" in url else f"https://{url}")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
