PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.demo
	$(BIN)/policyc demo

test: .venv/.dev
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# NumPy's BLAS chooses its own best kernels: a pinned core type would weaken the peers.
bench: .venv/.dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Torch is pinned to the release that the figures in docs/ were measured with.
.venv/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[torch]"
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[dev]"
	touch $@ .venv/.demo
