import sqlite3
from contextlib import closing

import pytest

import aheadscore


@pytest.fixture(params=["pandas", "arrow", "csv", "parquet", "xlsx", "jsonl", "sqlite"])
def stored(request, tmp_path):
    """Gives a pandas frame back as a table of each kind."""

    def store(frame, name="t"):
        path = tmp_path / f"{name}.{request.param}"
        match request.param:
            case "pandas":
                return frame
            case "arrow":
                import polars

                return polars.from_pandas(frame)
            case "csv":
                frame.to_csv(path, index=False)
            case "parquet":
                frame.to_parquet(path)
            case "xlsx":
                frame.to_excel(path, index=False)
            case "jsonl":
                frame.to_json(path, orient="records", lines=True, date_format="iso")
            case "sqlite":
                with closing(sqlite3.connect(path)) as database:
                    frame.to_sql("t", database, index=False)
                return aheadscore.sql(f"sqlite:///{path}", table="t")
        return path

    return store
