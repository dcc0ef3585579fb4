PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest/bin
PYTEST := pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: demo reference install test test-lowest lint

demo: .venv/.vbiopsy
	$(BIN)/vbiopsy demo --out demo

install: .venv/.development

test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/$(PYTEST)

# The same tests with the lowest version of each dependency that pyproject.toml allows. PYTHON should be 3.11.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	$(LOWEST)/pip install uv
	$(LOWEST)/uv pip install --python $(LOWEST)/python --resolution lowest-direct -e '.[dev]'
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(LOWEST)/$(PYTEST)

reference: install
	$(BIN)/python docs/reference/generate.py
	$(BIN)/vbiopsy config > configs/default.yaml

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
