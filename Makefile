PYTHON ?= python3
BIN := .venv/bin

.PHONY: build demo test lint bench

# An optimised build in .venv. Cargo redoes only what has changed.
build: .venv/installed
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --locked --quiet
	$(BIN)/python -m compileall -q python

demo: build
	$(BIN)/veritrait demo

test: build
	cargo test --locked -p veritrait-core
	VERITRAIT_SIMD=avx2 cargo test --locked -p veritrait-core --lib kernel
	VERITRAIT_SIMD=portable cargo test --locked -p veritrait-core --lib kernel
	$(BIN)/pytest --numprocesses auto

lint: build
	cargo fmt --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --locked --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict python

bench: build
	$(BIN)/python benches/genotypes.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=26.3.1'
	$(BIN)/pip install --quiet --group dev
	touch $@
