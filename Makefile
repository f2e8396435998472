PYTHON ?= python3
DIR ?= .
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test test-units lint format bench soak lock

run: $(READY) ## Watch DIR (this checkout by default) and show a first recall
	$(BIN)/gardener up "$(DIR)"
	cd "$(DIR)" && "$(CURDIR)/$(BIN)/gardener" recall --limit 3 "$(or $(QUERY),the main function)"

test: $(READY)
	$(BIN)/python -m compileall -q brains gardener # or each process that a test starts may compile anew
	$(BIN)/pytest -n 2 -q -rs

test-units: $(READY) build/machine/disk.img ## Follow docs/service.md in a QEMU machine; needs root
	$(BIN)/pytest -v -s tests/machine/service_page.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: $(READY) ## About 45 minutes; ARGS="--only Gardener" takes two
	$(BIN)/python -m benchmarks.speed $(ARGS)

soak: $(READY) ## The long forms of the state machine, the crash test and the soak
	GARDENER_SOAK=1 $(BIN)/pytest -q -s tests/proof
	$(BIN)/python -m benchmarks.soak.one_file
	$(BIN)/python -m benchmarks.soak $(ARGS)
	$(BIN)/python -m benchmarks.soak.growth

lock: ## Resolve pyproject.toml into requirements.lock
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements.lock

build/machine/disk.img: tests/machine/build-image requirements.lock | $(READY)
	tests/machine/build-image $(@D)

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
