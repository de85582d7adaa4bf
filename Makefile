PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format check-install

demo: .venv/installed
	$(BIN)/bemps demo

test: lint
	$(BIN)/pytest -q -rs

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.typing $(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Installs the last commit from a wheel and from a git URL, each into a clean environment, and runs the demo.
check-install:
	PYTHON=$(PYTHON) bash .ci/check-install

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
