PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test lint

demo: .venv/.vbiopsy
	$(BIN)/vbiopsy demo --out demo

install: .venv/.development

test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.vbiopsy: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

# pyradiomics' last release builds only on Python 3.11, with a C compiler and without build isolation.
.venv/.development: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))'; then \
		$(BIN)/pip install setuptools wheel && $(BIN)/pip install --no-build-isolation pyradiomics==3.0.1; fi
	touch $@ .venv/.vbiopsy
