VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
PYTHON ?= $(firstword $(foreach python,python3.13 python3.12 python3.11 python3,$(shell command -v $(python) 2>/dev/null)))
PIP := $(BIN)/python -m pip install --disable-pip-version-check --root-user-action=ignore --progress-bar off -q -c constraints.txt

.PHONY: install demo test check proto

install: $(VENV)/.installed
	@$(BIN)/python -P -m ringfence.graph.neo4j_install
	@echo "Preparing the text reader (once: a download of about 330 MB)"
	@$(BIN)/python -P -m ringfence.intel.text.exported
	@echo "Compiling the engine (once: about a minute)"
	@$(BIN)/python -P -m ringfence.engine.precompile

demo: install
	$(BIN)/ringfence demo

test: install $(VENV)/.development
	$(BIN)/pytest -n 2 --dist loadgroup

check: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

proto: $(VENV)/.development
	$(BIN)/python -P -m ringfence.proto.generate

$(BIN)/python:
ifneq ($(CONDA),)
	@echo "Creating .venv from conda-forge, with PyTorch, pyg-lib, Java and Maven (about 2 minutes)"
	$(CONDA) env create -q -y -p $(VENV) -f environment.yml
else
	@$(or $(PYTHON),false) -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null || { \
		echo "Ringfence needs micromamba, mamba or conda; or else Python 3.11 to 3.13 with venv (apt install python3-venv)"; exit 1; }
	@echo "Creating .venv. With no conda, Neo4j will use the system's Java and Maven"
	$(PYTHON) -m venv $(VENV)
endif

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Ringfence and its libraries (a few minutes, once)"
	$(PIP) -e .
	@touch $@

$(VENV)/.development: $(VENV)/.installed
	@echo "Installing the test tools"
	$(PIP) -e '.[dev]'
	@touch $@
