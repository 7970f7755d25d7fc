"""From a config's entry to an open table. A model's name is always plain text here: never a glob, a folder or SQL."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from aheadscore.daily.config import TableAddress
from aheadscore.errors import InputError
from aheadscore.options import Options
from aheadscore.read import Source, open_source
from aheadscore.read.spark import quoted
from aheadscore.read.sql import sql
from aheadscore.table.input import open_table

Resolve = Callable[[str], Any]
"""Gives the SQLAlchemy URL or engine that a `connection:` name stands for."""


def from_environment(name: str) -> str:
    if url := os.environ.get(name) or os.environ.get(name.upper()):
        return url
    raise InputError(f"The connection {name!r} is not set. Put its URL in the environment variable {name.upper()}.")


@dataclass(frozen=True)
class Opener:
    """Opens one model's tables."""

    model: str
    folder: Path
    options: Options
    resolve: Resolve
    recent: tuple[datetime, datetime | None] | None = None
    """The times that the job will surely read."""

    def open(self, table: TableAddress, role: str, version: str = "") -> Source:
        found: Any
        if table.path:
            found = self._path(table.path, version)
        elif table.spark_table:
            found = _spark_table(self._identifier(table.spark_table, "`"))
        else:
            url = self.resolve(str(table.connection))
            query = table.query and self._query(table.query)
            found = sql(url, table.table and self._identifier(table.table), query, {"model": self.model})
            found = replace(found, recent=self.recent)
        source = (open_source if role == "features" else open_table)(found, self.options, role)
        source.lenient = True
        return source

    def _path(self, template: str, version: str) -> str:
        remote = "://" in template
        self._refuse(r"[/\\]|^[. ]+$" + (r"|[%?#@]" if remote else ""), template, "path")
        values = {"{model}": glob.escape(self.model), "{version}": version}
        template = template if remote else str(Path(template).expanduser())
        path = re.sub(r"\{model\}|\{version\}", lambda mark: values[mark[0]], template)
        return path if remote or Path(template).is_absolute() else f"{glob.escape(str(self.folder))}/{path}"

    def _identifier(self, template: str, quote: str = "") -> str:
        self._refuse(r"[^\w -]", template, "table's name")
        parts = (f"{quote}{part}{quote}" if "{model}" in part else part for part in template.split("."))
        return ".".join(parts).replace("{model}", self.model)

    def _query(self, template: str) -> str:
        if any("{model}" in text != "'{model}'" for text in re.findall(r"'[^']*'", template)):
            raise InputError(
                "In a query, {model} is a value of its own. Join it to other text in SQL: 'a-' || {model}."
            )
        return re.sub(r"'\{model\}'|\{model\}", ":model", template)

    def _refuse(self, unsafe: str, template: str, kind: str) -> None:
        if "{model}" in template and re.search(unsafe, self.model):
            raise InputError(
                f"The name {self.model!r} cannot stand for {{model}} in a {kind}, which it would alter. "
                "Give this model an entry of its own in the config."
            )


def _spark_table(name: str) -> Any:
    try:
        from pyspark.errors import AnalysisException
        from pyspark.sql import SparkSession
    except ImportError:
        raise InputError("`spark_table` needs PySpark. Install aheadscore[spark].") from None
    try:
        frame = (SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()).table(name)
        return frame.select(*map(quoted, frame.columns))  # Spark Connect looks for the table only when asked about it
    except AnalysisException as error:
        raise InputError(f"Spark cannot read the table {name}: {str(error).splitlines()[0]}") from None
