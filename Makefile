VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
PYTHON ?= python$(file < .python-version)
PIP := $(BIN)/python -m pip install --disable-pip-version-check --root-user-action=ignore --progress-bar off -q -c constraints.txt

.PHONY: install demo test test-long check proto

install: $(VENV)/.installed
	@$(BIN)/python -P -m ringfence.graph.neo4j_install
	@echo "Preparing the text reader (once: a download of about 330 MB)"
	@$(BIN)/python -P -m ringfence.intel.text.exported
	@echo "Compiling the engine and preparing Neo4j (once: about two minutes)"
	@$(BIN)/python -P -m ringfence.server.preparing
	@$(BIN)/python -m compileall -q -x '/(\.|build/)' .

demo: install
	$(BIN)/ringfence demo

test: install $(VENV)/.development
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder -m "not long"

test-long: install $(VENV)/.development
	$(BIN)/pytest -m long

check: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

proto: $(VENV)/.development
	$(BIN)/python -P -m ringfence.proto.generate

$(BIN)/python:
	@command -v $(PYTHON) >/dev/null || { echo "Ringfence needs $(PYTHON) on the PATH, or: make PYTHON=/path/to/it"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Ringfence and its libraries (a few minutes, once)"
	$(PIP) -e .
	@touch $@

$(VENV)/.development: $(VENV)/.installed
	@echo "Installing the test tools"
	$(PIP) -e '.[dev]'
	@touch $@
