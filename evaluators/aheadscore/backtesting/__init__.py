"""Running a model from many past origins, so that it never sees what came after them. Nothing here needs MLflow."""
