# The daily job's config. Paths are relative to this file.
timezone: America/New_York
lookback: 12                # the first run also catches up on the days since the models went live
models:
  temperature:              # scored from the forecasts that each version issued
    forecasts: data/temperature_forecasts.parquet
    actuals: data/temperature_actuals.parquet
  rain:                     # no stored forecasts: the job loads the model and predicts
    features: data/rain_features.parquet
    actuals: data/rain_actuals.parquet
    options: {task: classification, bins: [3, 6, 12]}
