"""The Airflow provider of aheadscore."""


def get_provider_info() -> dict[str, object]:
    return {"package-name": "aheadscore", "name": "aheadscore", "description": "Daily forecast accuracy in MLflow."}
