timezone: Europe/Berlin
mlflow_url: http://127.0.0.1:5000
fleet_experiment: fleet
ignore: ["chatbot-*"]
aliases: [champion, challenger]
lookback: 1
history: 100
models:
  load:
    forecasts: forecasts.csv
    actuals: {path: actuals.csv}
    version_col: model_version
    champion: champion
    experiment: daily/{model}
    options: {season: 4}
    alerts:
      disable: [bias]
      limits: [{metric: mae, max: 2}]
  "rain-*":
    features: {connection: warehouse, query: "select * from features where model = {model}"}
    actuals: {connection: warehouse, table: public.rain}
    env_manager: uv
    options: {task: classification}
  sales:
    forecasts: {spark_table: forecasts}
