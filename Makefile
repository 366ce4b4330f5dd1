PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench faults trino

demo: .venv/installed
	@$(BIN)/monitor demo demo

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ONLY)

faults: .venv/installed-dev
	MONITOR_FAULTS=full $(BIN)/pytest tests/faults
	$(BIN)/python -m benchmarks.limits

trino:
	@.ci/trino install >&2
	@.ci/trino start

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[all,dev]'
	@touch $@ .venv/installed
