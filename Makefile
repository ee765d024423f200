PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint install-check

demo: .venv/installed
	$(BIN)/python -m lstm_signals.backtest --demo

test: .venv/installed
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs beside the lowest and the highest versions of the libraries, and runs the demo.
OLDEST_PYTHON ?= python3.13
install-check: .venv/installed
	$(BIN)/python tests/install_check.py $(OLDEST_PYTHON) $(PYTHON)

.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
