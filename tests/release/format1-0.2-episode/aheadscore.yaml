mlflow_url: http://127.0.0.1:5000
lookback: 1
models:
  load:
    forecasts: forecasts.csv
    actuals: actuals.csv
    options: {season: 4}
    alerts: {remind: 2}
