"""The live pages in Airflow's navigation. Every Airflow process imports this, so the app is made on the first visit."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from airflow.sdk.configuration import conf
from airflow.sdk.plugins_manager import AirflowPlugin

if TYPE_CHECKING:
    from aheadscore.daily.config import Config

PATH = "/aheadscore"


@contextmanager
def _connected() -> Iterator[Config]:
    """The DAG's config, with MLflow pointed at the DAG's connection."""
    from aheadscore.daily.config import load_config
    from aheadscore_airflow.days import config_path
    from aheadscore_airflow.hooks import MlflowHook

    config = load_config(config_path())
    with MlflowHook(conf.get("aheadscore", "mlflow_conn_id", fallback=MlflowHook.default_conn_name)).connected():
        yield config


@cache
def _app() -> Any:
    from airflow.api_fastapi.app import get_auth_manager
    from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
    from airflow.api_fastapi.core_api.security import get_user
    from airflow.models import DagModel
    from fastapi import Depends, HTTPException

    from aheadscore.ui.app import create_app
    from aheadscore.ui.store import store_pages

    def admit(user: Any = Depends(get_user)) -> bool:  # noqa: B008
        """Whether the visitor may edit the DAG. Airflow itself leaves a plugin's routes open to everybody."""
        dag_id = conf.get("aheadscore", "dag_id", fallback="aheadscore_daily")
        dag, manager = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id)), get_auth_manager()
        if not manager.is_authorized_dag(method="GET", details=dag, user=user):
            raise HTTPException(403, f"These pages take the right to read the DAG {dag_id}.")
        return manager.is_authorized_dag(method="PUT", details=dag, user=user)

    return create_app(store_pages(_connected), admit)


async def pages(scope: Any, receive: Any, send: Any) -> None:
    """The ASGI app. Its imports take seconds, for which Airflow's other requests must not wait."""
    app = await asyncio.to_thread(_app)
    await app(scope, receive, send)


class AheadscorePlugin(AirflowPlugin):
    name = "aheadscore"
    fastapi_apps = [{"name": "aheadscore", "app": pages, "url_prefix": PATH}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Accuracy",
            "href": f"{urlsplit(conf.get('api', 'base_url', fallback='')).path.rstrip('/')}{PATH}/",
            "url_route": "aheadscore",
            "destination": "nav",
        }
    ]
