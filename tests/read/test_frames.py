"""Tables in memory."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aheadscore.options import Options
from aheadscore.read import Kind, open_source


@pytest.mark.parametrize("form", ["lists", "arrays", "arrow", "parquet"])
def test_lists_of_draws_pass_through(form, tmp_path):
    draws = [[1.0, 2.5], None, [3.0, 4.0]]
    table = pa.table({"time": [1, 2, 3], "draws": draws, "tags": [["a"], [], ["b"]]})
    pq.write_table(table, tmp_path / "f.parquet")
    given = {
        "lists": pd.DataFrame(table.to_pydict()),
        "arrays": pd.DataFrame({"draws": [cell and np.array(cell) for cell in draws]}),
        "arrow": table,
        "parquet": tmp_path / "f.parquet",
    }[form]
    source = open_source(given, Options())
    assert source.lists == {"draws"} and "draws" not in source.numeric
    assert source.read({"draws": Kind.DRAWS})["draws"].to_pylist() == draws
    assert pa.concat_tables(source.batches({"draws": Kind.DRAWS}))["draws"].to_pylist() == draws
