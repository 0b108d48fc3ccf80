PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# pip takes this from a local wheel if there is one. On Linux, PyPI's is a CUDA build of several GB: see the workflow.
TORCH ?= torch==2.13.0

.PHONY: demo test test-versions docs benchmarks install-check

demo: $(VENV)/.installed
	$(BIN)/riskcert select examples/digits_results.csv --scores

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-versions: $(VENV)/.installed-dev
	PATH="$(abspath $(BIN)):$$PATH" .ci/versions

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

benchmarks: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks

install-check:
	tests/install_check.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

# torch goes first, pinned: left to the extra, pip would fetch the newest CUDA build, of several GB.
$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable ".[dev,dask,sequences,torch]"
	$(BIN)/python -m compileall -q src
	touch $@ $(VENV)/.installed
