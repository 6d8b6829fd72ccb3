PYTHON ?= python3
BIN := .venv/bin
AUDIO ?= ../shared/audio
LOWEST ?= build/lowest
PARTS := build/telephone
CALIBRATION_PARTS := $(PARTS)/calibration.csv $(PARTS)/selection.csv
CALIBRATION_LINES := mulaw clean speex:q=4,loss=20% mp3:kbps=8

ifneq ($(wildcard ../shared/models),)
export RINGTRUE_MODEL_DIR ?= $(abspath ../shared/models)
endif

.PHONY: demo test test-long test-lowest lint setup test-tools monitoring telephone graphs figures calibrations constraints

# `make demo FILES="a.wav b.mp3"` plays your own recordings.
demo: setup
	$(BIN)/ringtrue demo $(FILES)

test: lint test-tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-long: test-tools
	$(BIN)/pytest -m long --timeout 2400

# The tests, on the lowest versions that pyproject.toml allows. TESTS names a part of them.
test-lowest: test-tools
	PYTHON=$(PYTHON) scripts/lowest.sh $(LOWEST)
	PATH="$$PATH:$(abspath $(BIN))" $(LOWEST)/bin/pytest --numprocesses 2 --dist loadfile \
		--ignore tests/integrations $(TESTS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: .venv/installed
	@PYTHON=$(PYTHON) scripts/system-packages.sh

test-tools: setup
	@scripts/test-tools.sh

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "ringtrue needs Python 3.11 or later: make PYTHON=python3.11 ..." >&2; exit 1; }
	@PYTHON=$(PYTHON) scripts/system-packages.sh
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^torch==' constraints.txt) -c constraints.txt
	$(BIN)/pip install --quiet -e '.[demo,hf,pipecat,report,dev]' -c constraints.txt
	touch $@

# Rewrites the dashboard and the PrometheusRule.
monitoring: setup
	$(BIN)/python -m monitoring

# Rebuilds the shipped model and its calibrations. All is cached, so a stopped run resumes.
telephone: setup
	$(BIN)/pip install --quiet -e '.[recipe]' -c constraints.txt
	$(BIN)/python -m recipes.telephone $(AUDIO)/LA $(PARTS) \
		ringtrue/backbones/telephone/model.safetensors
	$(BIN)/ringtrue calibrate $(CALIBRATION_PARTS) $(CALIBRATION_LINES:%=--channel %) \
		--output ringtrue/calibrations/telephone/harsh.json
	$(BIN)/ringtrue calibrate $(CALIBRATION_PARTS) --preset paper \
		--output ringtrue/calibrations/telephone/paper.json

# Exports the graphs that run the shipped model and the VAD on a CPU, after a change to their code.
graphs: setup
	$(BIN)/pip install --quiet -e '.[recipe]' -c constraints.txt
	$(BIN)/python -m recipes.telephone.export
	$(BIN)/python -m recipes.vad

# Measures the model card's figures, on the parts that `make telephone` wrote.
figures: setup
	PATH="$(BIN):$$PATH" recipes/telephone/figures.sh $(AUDIO)/LA $(PARTS)

# Rebuilds AASIST's calibrations.
calibrations: setup
	for backbone in aasist aasist-l; do \
		$(BIN)/ringtrue calibrate $(AUDIO)/LA $(AUDIO)/modern.csv --backbone $$backbone \
			--output ringtrue/calibrations/$$backbone/harsh.json && \
		$(BIN)/ringtrue calibrate $(AUDIO)/LA --preset paper --backbone $$backbone \
			--output ringtrue/calibrations/$$backbone/paper.json || exit 1; \
	done

# Pins what the virtual environment holds now.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
