import pytest

from aheadscore.engines import disk, streamed
from aheadscore.read.formats import parquet
from tests.generated import shapes


@pytest.fixture
def shaped(monkeypatch):
    """Picks a shape for a case, and prints both for the report of a failure.

    If the container is "split" or "streamed", small files are sent down that path of large ones.
    """

    def pick(case, variant=0, containers=shapes.CONTAINERS, **fixed):
        shape = shapes.shape(case, variant, containers, **fixed)
        print(case, shape, sep="\n")
        if shape.container in shapes.ENGINES:
            monkeypatch.setattr(disk, "MEMORY_CELLS", 20)
            monkeypatch.setattr(disk, "BATCH_CELLS", 400)
            monkeypatch.setattr(disk, "PIECE_ROWS", 100)
        if shape.container == "streamed":
            monkeypatch.setattr(disk, "STREAMED_CELLS", 20)
            monkeypatch.setattr(streamed, "BATCH_CELLS", 200)
            monkeypatch.setattr(parquet, "BATCH_ROWS", 40)
        return shape

    return pick
