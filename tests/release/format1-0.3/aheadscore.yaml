mlflow_url: http://127.0.0.1:5000
notify: [TEAM]
keep_rows: 90
lookback: 1
models:
  load:
    forecasts: forecasts.csv
    actuals: actuals.csv
    options: {season: 1, freq: D}
    alerts: {remind: 2, disable: [naive, bias, missing], limits: [{metric: mae, max: 1.2}]}
