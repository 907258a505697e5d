PYTHON ?= python3
BIN := .venv/bin
STUBS ?= .
SEED ?= 1
# The quick tests wait for their servers often enough to keep one more worker busy.
test: WORKERS ?= $(shell expr $$(nproc) + 1)
test-slow test-understanding: WORKERS ?= logical
# A file's tests stay together and in order, so that its fixtures start once.
PARALLEL = --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder --durations 10
PYTEST = $(BIN)/pytest $(PARALLEL)

.PHONY: install demo dev test test-slow test-all drill bench lint format protos check-protos lock
.PHONY: test-understanding measure-understanding
.PHONY: check-compose check-alerts check-wheel check-versions check-servers

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	test -x $(BIN)/uv || ($(PYTHON) -m venv .venv && $(BIN)/pip install --quiet --constraint requirements.lock uv)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock --editable .
	touch $@

demo: install
	$(BIN)/waybill demo $(ARGS)

dev: install
	$(BIN)/waybill dev $(ARGS)

test: install
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: install
	$(PYTEST) -m slow $(ARGS)

# With the real models, in an environment of its own, so that every other test runs without them.
test-understanding: .venv/understand/installed
	.venv/understand/bin/pytest $(PARALLEL) tests/understanding $(ARGS)

measure-understanding: .venv/understand/installed
	.venv/understand/bin/python -m tests.understanding.measure $(ARGS)

.venv/understand/installed: .venv/installed requirements-understand.lock
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --editable '.[understand]' \
		--requirement requirements.lock --requirement requirements-understand.lock
	touch $@

test-all: test test-slow test-understanding check-wheel check-versions check-servers

drill: install
	$(BIN)/python -m tests.drills.chaos --seed $(SEED) $(ARGS)

# In an environment of its own, so that nothing else gets the baselines' libraries.
bench: .venv/bench/installed
	.venv/bench/bin/python -m tests.benchmarks $(ARGS)

.venv/bench/installed: .venv/installed tests/benchmarks/requirements.lock requirements-understand.lock
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python --editable . \
		--requirement requirements.lock --requirement tests/benchmarks/requirements.lock \
		--requirement requirements-understand.lock
	touch $@

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy deploy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/buf format --write

# Stubs need a runtime no older than their generator, so the code comes from an old one, which the
# client's floors for grpcio and protobuf must cover. Their type information comes from today's.
OLD_PYTHON = "$$($(BIN)/python -m waybill.devstack.programs 'python 3.11.*')/python"
OLD_GENERATOR = --with grpcio-tools==1.65.5 --with protobuf==5.26.1
PROTOC = -m grpc_tools.protoc --proto_path=protos protos/waybill/v1/*.proto

protos: install
	$(BIN)/uv run --quiet --no-project --isolated --python $(OLD_PYTHON) $(OLD_GENERATOR) \
		python $(PROTOC) --python_out=$(STUBS) --grpc_python_out=$(STUBS)
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python $(PROTOC) \
		--pyi_out=$(STUBS) --mypy_grpc_out=quiet:$(STUBS)

# Each contract holds the protos of a release, and is never rebuilt.
check-protos: install
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) --silent protos STUBS="$$fresh" && \
		diff --recursive --exclude=__init__.py --exclude=__pycache__ "$$fresh/waybill/v1" waybill/v1
	$(BIN)/buf breaking --against contract.binpb
	$(BIN)/buf breaking --against contract-0.2.binpb

check-compose: install
	"$$($(BIN)/python -m waybill.devstack.programs docker-compose)/docker-compose" \
		--profile "*" config --quiet

check-alerts: install
	PATH="$(CURDIR)/$(BIN):$$PATH" && (command -v promtool >/dev/null || .ci/install-promtool) && \
		promtool test rules deploy/prometheus/alerts.test.yml

check-wheel: install
	.ci/check-wheel

check-versions: install
	.ci/check-versions

check-servers: install
	.ci/check-servers $(ARGS)

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --constraint requirements.lock --no-header \
		--no-annotate --extra understand --output-file requirements-understand.lock \
		pyproject.toml tests/understanding/requirements.in
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --constraint requirements.lock --no-header \
		--constraint requirements-understand.lock --no-annotate \
		--output-file tests/benchmarks/requirements.lock tests/benchmarks/requirements.in
