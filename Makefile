PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --build-constraint constraints.txt --editable
PIN := $(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 --no-annotate --no-header

WORKERS ?= 2
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder

export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: demo test test-slow test-all test-platforms lint benchmark pins

demo: $(VENV)/.for-demo
	$(BIN)/aheadscore demo $(ARGS)

# The quick tests, which need nothing but Python.
test: $(VENV)/.for-tests
	$(PYTEST) -m 'not slow and not platforms' $(ARGS) $(OR_NONE)

# Airflow's runs and its stack, servers, Spark, browsers, installs and long simulations.
test-slow: $(VENV)/.for-tests
	$(PYTEST) -m 'slow and not platforms' $(ARGS) $(OR_NONE)

# ARGS may pick tests of one kind only, and pytest exits 5 if it has none to run.
test-all: OR_NONE = || [ $$? -eq 5 ]
test-all: test test-slow

# Other releases of Airflow, the warehouses' providers, and MLflow servers of other kinds.
test-platforms: $(VENV)/.for-tests
	$(PYTEST) -m platforms $(ARGS)

lint: $(VENV)/.for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.for-tests
	$(BIN)/python -m benchmarks $(ARGS)

# Brings the pins in line with pyproject.toml. ARGS=--upgrade takes the newest releases.
pins: $(BIN)/uv
	$(PIN) --output-file constraints.txt $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

$(VENV)/.for-demo: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing aheadscore, MLflow and Airflow into $(VENV)."
	$(INSTALL) '.[airflow]'
	@touch $@

$(VENV)/.for-tests: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing aheadscore with every extra into $(VENV)."
	$(INSTALL) '.[airflow,delta,postgres,spark,dev]'
	@touch $@ $(VENV)/.for-demo
