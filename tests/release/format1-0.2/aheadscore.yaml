timezone: Europe/Berlin
mlflow_url: http://127.0.0.1:5000
fleet_experiment: fleet
lookback: 1
registry: true
models:
  load:
    forecasts: forecasts.csv
    actuals: actuals.csv
    options: {season: 4, by: shift, weight_col: price, hierarchy: [total]}
    alerts:
      remind: 3
      disable: [bias, frozen, lost]
      limits: [{metric: mae, segment: {shift: late}, max: 2}]
  "demand-*":
    backtest: {horizon: 48, stride: 24, known: [price]}
    actuals: demand.parquet
    registry: false
    options: {aggregate: sum, freq: h, absent: zero, where: {region: [north, south]}}
