PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo fetch test lint test-backends test-newest test-install

demo: .venv/.installed
	$(BIN)/mltsf demo

# Fetches the tracker's files, the browser's libraries and Whisper. Tests that need them skip without.
fetch: .venv/.installed node_modules/.installed
	$(BIN)/python -c 'from keras_mltsf.web import site_files; site_files()'
	$(BIN)/python -c 'from keras_mltsf.lid.pretrained import default_folder; default_folder()'

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# The layers, the model and fit on the other two backends, and JAX's ways to use several devices.
test-backends: .venv/.backends
	KERAS_BACKEND=jax $(BIN)/python -m pytest --numprocesses 2 $(PORTABLE) tests/test_distribution.py
	KERAS_BACKEND=torch $(BIN)/python -m pytest --numprocesses 2 $(PORTABLE)
PORTABLE := tests/test_layers.py tests/test_model.py tests/test_fit.py tests/test_recipe.py \
	tests/test_bounded_memory.py

# Installs without constraints.txt on the newest Python that TensorFlow supports, or NEWEST_PYTHON.
test-newest: .venv/.dev
	$(BIN)/python -m pytest -m slow -k newest

# Installs into fresh environments, so it needs a network and some minutes.
test-install: .venv/.dev
	$(BIN)/python -m pytest -m slow

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	touch $@

.venv/.backends: .venv/.dev
	$(INSTALL) jax torch
	touch $@

node_modules/.installed: package.json
	npm install --silent
	touch $@
