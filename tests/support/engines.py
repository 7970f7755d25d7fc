import pytest

from aheadscore import blocks
from aheadscore.engines import disk
from aheadscore.kernel import sum_by, timeline
from aheadscore.table import survey


@pytest.fixture(params=["one block", "small blocks", "runs", "sparse timeline"])
def kernel(request, monkeypatch):
    """Small inputs down the paths that large or scattered ones take."""
    if request.param != "one block":
        monkeypatch.setattr(blocks, "BLOCK", 17)
        monkeypatch.setattr(survey, "GLANCE", 5)
    if request.param == "runs":
        monkeypatch.setattr(blocks, "BLOCK", 100)
        monkeypatch.setattr(blocks, "WIDE", 10)
        monkeypatch.setattr(survey, "FEWEST_ROWS", 0)
        monkeypatch.setattr(survey, "SHORTEST_MEAN_RUN", 0)
    if request.param == "sparse timeline":
        monkeypatch.setattr(timeline, "SLOTS_PER_ROW", 0)
        monkeypatch.setattr(timeline, "FREE_SLOTS", 0)
        monkeypatch.setattr(sum_by, "DIRECT_KEYS", 0)


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """Saves a table so that it is split on disk, however small."""
    monkeypatch.setattr(disk, "MEMORY_CELLS", 100)
    monkeypatch.setattr(disk, "BATCH_CELLS", 1_000)
    monkeypatch.setattr(disk, "PIECE_ROWS", 200)

    def store(table):
        table.to_parquet(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet", index=False)
        return path

    return store


@pytest.fixture
def on_spark(spark):
    return lambda table: spark.createDataFrame(table).repartition(3)
