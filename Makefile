PYTHON ?= python$(shell cat .python-version)
PORT ?= 9092
BIN := .venv/bin

.PHONY: setup demo test lint bench chaos broker schemas check-install lock

setup: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	test -x $(BIN)/uv || ($(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv)
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --requirement requirements.lock --editable .
	touch $@

demo: setup
	$(BIN)/streamproc demo

test: setup
	$(BIN)/python -m pytest $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Peers live in an environment of their own, beside the same pinned streamproc.
.venv-peers/installed: .venv/installed benchmarks/peers.txt
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-peers
	grep -E '^(aiohttp|msgspec|numba|numpy|polars)==' requirements.lock | \
		$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-peers --constraint - \
		--requirement benchmarks/peers.txt --editable .
	touch $@

bench: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks $(ARGS)

chaos: setup
	$(BIN)/python -m tests.chaos $(ARGS)

broker: setup
	$(BIN)/python -m scripts.broker --port $(PORT)

schemas: setup
	$(BIN)/python -m scripts.generate_reference

check-install: setup
	scripts/check_install.sh

lock:
	$(BIN)/uv pip compile --quiet --upgrade --universal --extra dev --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml
