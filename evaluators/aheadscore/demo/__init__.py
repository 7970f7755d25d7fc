"""A worked example on real weather: train, backtest, register, and score each day through Airflow."""
