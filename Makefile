# Each target sets up what it needs, with the environment in .venv.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# The tests start hundreds of Python processes, and each would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-quick test-integration test-e2e check check-and-fetch
.PHONY: fetch lint format generate stubs bench image lock

demo: $(READY)
	CONTEXT="$(CONTEXT)" IMAGE="$(IMAGE)" $(BIN)/python -m lab demo

test: SELECT := -m 'not extended'
test test-all: check-and-fetch test-integration test-e2e

# On a new machine, the downloads and the image's build overlap the checks.
check-and-fetch: $(READY)
	$(MAKE) --jobs=2 --no-print-directory fetch check

check: lint test-quick

PARALLEL := --numprocesses=auto --maxprocesses=4
test-quick: $(READY)
	$(BIN)/pytest $(PARALLEL) --ignore=tests/integration --ignore=tests/e2e

test-integration: $(READY)
	$(BIN)/pytest $(PARALLEL) --dist=loadfile $(SELECT) tests/integration

test-e2e: $(READY)
	$(BIN)/pytest $(SELECT) tests/e2e

fetch: $(READY)
	$(BIN)/python -m lab fetch

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

OUT ?= .
generate: stubs
	$(BIN)/python -m manifests.generate

PROTOC := PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc -I.
KUBELET_PROTOS := $(patsubst %,plugin/proto/%.proto,deviceplugin dra podresources registration)
stubs: $(READY)
	$(PROTOC) $(wildcard plugin/proto/*.proto) --python_out=$(OUT) --mypy_out=quiet:$(OUT)
	$(PROTOC) $(KUBELET_PROTOS) --grpc_python_out=$(OUT) --mypy_grpc_out=quiet:$(OUT)
	mkdir -p $(OUT)/lab/stubs && mv $(OUT)/plugin/proto/*_grpc.py* $(OUT)/lab/stubs

bench: $(READY)
	$(BIN)/python -m bench $(if $(QUICK),--quick) $(ONLY)

image: $(READY)
	$(BIN)/python -m lab image $(if $(IMAGE),--tag $(IMAGE))

LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
lock: $(READY)
	$(LOCK) -o requirements.txt
	$(LOCK) --group dev -c requirements.txt -o requirements-dev.txt

$(READY): requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --no-compile -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@
