-- Each keeps its migrations in a table named alembic_version, so they cannot share a database.
CREATE DATABASE airflow;
CREATE DATABASE mlflow;
