# Needs only Python 3.11 or later. Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: run paper test test-slow lint docs gallery site bench

run: $(VENV)/.has-base
	$(BIN)/learndyn run configs/overtraining.yaml

paper: $(VENV)/.has-base
	$(BIN)/learndyn paper

test: $(VENV)/.has-dev
	$(PYTEST) -m "not slow and not every_python"

test-slow: $(VENV)/.has-dev
	$(PYTEST) -m "slow or every_python"

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the tables in docs/ that come from the code.
docs: $(VENV)/.has-dev
	$(BIN)/python -m docs.generate

# Runs the studies of configs/examples/, and renews their pictures.
gallery: docs
	$(BIN)/python -m docs.studies

site: $(VENV)/.has-site
	PATH="$(abspath $(BIN)):$$PATH" mkdocs build

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ROWS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
