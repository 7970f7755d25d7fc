"""Chronos, which forecasts any series from its actuals alone."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .adapter import ACTUAL, Adapter, spans

_PERCENTS = range(10, 100, 10)  # the quantiles that it was trained on
_BATCH = 256


class Chronos(Adapter):
    can_fit = False

    def forecast(self, past: pd.DataFrame, future: pd.DataFrame, horizon: int, just_fitted: bool) -> pd.DataFrame:
        import torch

        actuals = torch.tensor(past[ACTUAL].to_numpy(np.float32))
        contexts, levels = [actuals[rows] for rows in spans(past).values()], [share / 100 for share in _PERCENTS]
        found = []
        for start in range(0, len(contexts), _BATCH):
            batch = contexts[start : start + _BATCH]
            quantiles, _ = self.model.predict_quantiles(batch, prediction_length=horizon, quantile_levels=levels)
            found += [one.reshape(horizon, len(levels)).float().numpy() for one in quantiles]
        output = pd.DataFrame(np.concatenate(found), columns=[f"forecast-q-{share}" for share in _PERCENTS])
        output.insert(0, "forecast", output["forecast-q-50"])
        return output
