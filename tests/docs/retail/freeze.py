"""Make up a chain's sales, and run the retail page's statsforecast block on them.

statsforecast 2.1 needs pandas below 3, so run this in an environment of its own, from the project's root:
    python -m tests.docs.retail.freeze
The files beside it come from statsforecast 2.1.1.
"""

from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support.docs import ROOT, blocks

BRANDS = {"00123": "Acme", "04410": "Acme", "A-77": "Bolt", "99001": "Own label"}
PRICES = {"00123": 2.5, "04410": 12, "A-77": 4, "99001": 0.9}

rng = np.random.default_rng(3)
days = pd.date_range("2023-10-01", "2024-03-31")
items = {}
for store, sku in product(["007", "012", "Zürich"], ["00123", "04410", "A-77", "99001"]):
    rate = rng.choice([0.08, 0.3, 0.8, 2.5]) * np.where(days.dayofweek >= 5, 1.8, 1)
    items[f"{store}/{sku}"] = pd.Series(rng.poisson(rate), days)
items["007/A-77"] = items["007/A-77"]["2023-11-20":]  # launched late
items["012/00123"] = items["012/00123"][:"2024-03-11"]  # discontinued
items["012/99001"][:"2024-02-17"] = 0  # listed long before its first sale
items["Zürich/04410"]["2024-03-22"] = -1  # a return

with chdir(Path(__file__).parent):
    sales = pd.concat(items, names=["unique_id", "ds"]).rename("y").reset_index()
    store, sku = (sales["unique_id"].str.split("/").str[part] for part in (0, 1))
    sales.assign(store=store, brand=sku.map(BRANDS), price=sku.map(PRICES)).to_csv("sales.csv", index=False)
    [(_, code)] = blocks(ROOT / "docs/howto/retail.md", "python frozen")
    exec(code)
