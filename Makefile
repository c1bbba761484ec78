PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup tools demo test test-all lint

setup: tools .venv/.installed

tools:
	@sh scripts/install-tools.sh $(PYTHON)

.venv/.installed: pyproject.toml | tools
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@

demo: setup
	$(BIN)/gt demo

# Most tests wait on tmux or a daemon, so more workers than cores pay off.
PYTEST := $(BIN)/pytest -q -n 4 --maxschedchunk 2

test: setup
	$(PYTEST) -m "not slow and not gitea"

test-all: setup
	$(PYTEST)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

include $(wildcard tests/*/rules.mk tests/*/*/rules.mk scripts/rules.mk)
