"""The daily job. Nothing is imported here, so that a DAG can use `daily.days` while it is parsed."""
