PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint

# The main job, on RECORDING=file or else on a synthetic stream. Each run gets a folder of its own under out/.
demo: $(VENV)/has-core
	@mkdir -p out && folder=$$(mktemp -d out/demo-XXXX) && \
	$(BIN)/spikesim run $${RECORDING:+"$$RECORDING"} -o $$folder/run.h5 --plot $$folder/run.png

test: lint
	$(BIN)/pytest --quiet --numprocesses auto --dist loadfile

# Types and imports are checked on the built package, where models/, learning/ and io/ lie under spikesim/.
lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(PIP) --no-deps --no-compile --target build/site .
	cd build/site && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p spikesim
	cd build/site && $(BIN)/lint-imports ../../pyproject.toml --no-cache

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-core: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(PIP) --editable .
	@touch $@

$(VENV)/has-dev: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(PIP) --editable '.[dev]'
	@touch $@
