PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: demo test lint benchmark

demo: $(VENV)/.for-demo
	$(BIN)/aheadscore demo

test: $(VENV)/.for-tests
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.for-tests
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.for-demo: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing aheadscore, MLflow and Airflow into $(VENV). The first time takes a few minutes."
	$(INSTALL) '.[airflow]'
	@touch $@

$(VENV)/.for-tests: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing aheadscore with every extra into $(VENV). The first time takes a few minutes."
	$(INSTALL) '.[airflow,postgres,spark,dev]'
	@touch $@ $(VENV)/.for-demo
