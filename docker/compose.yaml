# PostgreSQL, MLflow and Airflow on one machine, seeded with the demo's models. See docs/airflow.md.
#   python docker/make_env.py
#   docker compose -f docker/compose.yaml up --build --detach
name: aheadscore

x-image: &image
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true

x-health: &health
  interval: 20s
  timeout: 30s
  retries: 5
  start_period: 120s

x-airflow: &airflow
  <<: *image
  restart: unless-stopped
  environment:
    AHEADSCORE_CONFIG: /data/demo/aheadscore.yaml
    AHEADSCORE_LAST_DAY: "2013-11-12"  # where the demo's story ends
    AHEADSCORE_MLFLOW_URL: http://127.0.0.1:5000  # where links lead, as browsers cannot reach mlflow:5000
    AIRFLOW_CONN_AHEADSCORE_MLFLOW: '{"conn_type": "aheadscore_mlflow", "host": "http://mlflow:5000"}'
    AIRFLOW_HOME: /data/airflow
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET_KEY:?run python docker/make_env.py}
    # Tasks are signed by the scheduler and checked by the API server, so all parts need the same secret.
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run python docker/make_env.py}
    AIRFLOW__CORE__DAGS_FOLDER: /opt/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run python docker/make_env.py}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://aheadscore:${POSTGRES_PASSWORD:?run python docker/make_env.py}@postgres:5432/airflow
    MLFLOW_DISABLE_TELEMETRY: "true"
  volumes:
    - airflow:/data/airflow
    - demo:/data/demo:ro
  depends_on:
    airflow-migrate: {condition: service_completed_successfully}
    seed: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:15.14-bookworm
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: aheadscore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run python docker/make_env.py}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *health
      # Over TCP, because the image's first, temporary server answers on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, aheadscore]

  mlflow:
    <<: *image
    restart: unless-stopped
    # Without --allowed-hosts, MLflow is healthy but answers 403 to the other services.
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1 --artifacts-destination /data/mlflow
      --allowed-hosts mlflow:*,localhost:*,127.0.0.1:*
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://aheadscore:${POSTGRES_PASSWORD:?run python docker/make_env.py}@postgres:5432/mlflow
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/data/mlflow"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]

  seed:
    <<: *image
    command: aheadscore demo --folder /data/demo --tracking-uri http://mlflow:5000 --seed-only
    environment:
      MLFLOW_DISABLE_TELEMETRY: "true"
    volumes: ["demo:/data/demo"]
    depends_on:
      mlflow: {condition: service_healthy}

  airflow-migrate:
    <<: *airflow
    restart: "no"
    command: airflow db migrate
    depends_on:
      postgres: {condition: service_healthy}

  airflow-api:
    <<: *airflow
    command: airflow api-server --host 0.0.0.0 --port 8080
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v2/monitor/health')"]

  airflow-dag-processor:
    <<: *airflow
    command: airflow dag-processor
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  airflow-scheduler:
    <<: *airflow
    # The API server reads task logs from the shared volume.
    command: airflow scheduler --skip-serve-logs
    depends_on:
      airflow-api: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

volumes:
  airflow:
  demo:
  mlflow:
  postgres:
