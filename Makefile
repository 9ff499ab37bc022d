PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable

.PHONY: demo docs test test-quick test-light lint servers

demo: $(VENV)/demo.installed
	$(BIN)/simworld demo --db storage/demo.db

# The manual as a site. A broken link stops it.
docs: $(VENV)/docs.installed
	$(BIN)/mkdocs build
	@echo "Open site/index.html. Its search needs a server, such as: $(BIN)/mkdocs serve"

test: test-quick
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal --rest

# No real model, browser or Dask, and none of the tests marked slow.
test-quick: $(VENV)/dev.installed
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal --quick

# Real llama.cpp and Ollama servers and a small model, which `make test` then uses. This needs micromamba.
servers: .servers/model.gguf

.servers/model.gguf: tools/servers.sh | $(VENV)/dev.installed
	tools/servers.sh .servers $(BIN)/python

# The newest libraries and no torch, as in: make test-light PYTHON=python3.12
test-light:
	$(PYTHON) -m venv .venv-light
	$(PYTHON) tools/light_requirements.py > .venv-light/requirements.txt
	.venv-light/bin/python -m pip install --quiet --no-compile --requirement .venv-light/requirements.txt
	.venv-light/bin/python -m pip install --quiet --no-deps --editable .
	.venv-light/bin/python -m pytest --numprocesses 2 --dist worksteal

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing simworld[$*] into $(VENV). The first time, this takes a few minutes."
	$(INSTALL) ".[$*]"
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
