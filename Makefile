# Each target sets up what it needs in .venv first.
PYTHON ?= python3
BIN := .venv/bin
BUILT_FROM := pyproject.toml CMakeLists.txt $(wildcard kernel/*)

.PHONY: demo test lint pages docs benchmark examples reference

demo: .venv/has-core
	$(BIN)/stressrnn run demo --out runs/demo

test: .venv/has-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pages: .venv/has-dev
	$(BIN)/python scripts/write_keys.py > docs/keys.md
	$(BIN)/python scripts/write_api.py > docs/api.md

docs: .venv/has-dev
	$(BIN)/mkdocs build --strict

benchmark: .venv/has-core
	$(BIN)/python benchmarks/speed.py

examples: demo
	for group in naive resilient; do \
	  name=$$(grep -m 1 ",$$group," runs/demo/tables/networks.csv | cut -d , -f 1); \
	  cp runs/demo/networks/$$name.npz src/stressrnn/examples/$$group.npz || exit; \
	done

reference: .venv/has-core
	$(BIN)/python scripts/build_reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: $(BUILT_FROM) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-dev: $(BUILT_FROM) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/has-core
