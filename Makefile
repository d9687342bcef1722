PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# DVC's stages find `bench` on the PATH.
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: run test lint pytest install

run: install
	$(BIN)/dvc repro
	$(BIN)/bench leaderboard

test: $(VENV)/.installed-dev
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: $(VENV)/.installed-dev
	$(BIN)/python -m compileall -q bench benchmarks
	$(BIN)/pytest -n auto --maxprocesses 4

install: $(VENV)/.installed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# pip would compile on one core, the libraries' own tests included. Like pip, this passes over
# files written for another Python.
define install
$(BIN)/python -m pip install --quiet --no-compile --editable $(1)
$(BIN)/python -m compileall -qq -j 0 -x 'site-packages/(.*/tests|transformers/models)/' $(VENV)/lib || true
endef

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(call install,.)
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(call install,".[dev]")
	touch $@ $(VENV)/.installed
