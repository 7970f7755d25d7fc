# One image for Airflow and MLflow, so that the client, the server and the demo's models share their versions.
FROM python:3.11.13-slim-bookworm

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[airflow,postgres]" \
    && aheadscore dag /opt/dags \
    && useradd --uid 50000 --create-home aheadscore \
    && install --directory --owner aheadscore /data/airflow /data/demo /data/mlflow

USER 50000
WORKDIR /home/aheadscore
