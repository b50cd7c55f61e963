PYTHON ?= python3
# More extras to test with, as in: make test EXTRAS=dev,neural
EXTRAS ?= dev
# Only these, as in: make test TESTS=tests/worlds/sim
TESTS ?= tests
BENCHMARKS ?= startup scoring file_loading compass neural step_throughput worker_transport vector_env conformance play play_web rewards runs commands exchange report curation ground_truth outside_engine
BIN := .venv/bin
FAULTS := frozen reversed sluggish amnesiac drifting blurring jittery collapsing
# The memory cases separate the variants most, so the demo adds more of them.
DEMO_RUN := $(BIN)/wmenv run --model sim $(FAULTS:%=--model sim-%) --set width=312 --set height=180 \
    --suite demo --out runs/demo --workers 2

.PHONY: demo docs compile test test-fast oldest lint benchmark

demo: .venv/core.installed
	$(DEMO_RUN)
	$(DEMO_RUN) --task memory --cases 6
	$(BIN)/wmenv report runs/demo --workers 2

# Writes site/index.html. A broken link or a missing API object fails the build.
docs: .venv/docs.installed
	$(BIN)/mkdocs build --strict

# Caches the bytecode and the kernels, which the first tests would otherwise wait for.
compile: .venv/$(EXTRAS).installed
	$(BIN)/python -m compileall -q wmenv agents evaluators
	$(BIN)/python -c "import wmenv; wmenv.evaluate('sim', cases_per_group=1)"

test: .venv/$(EXTRAS).installed
	$(BIN)/pytest -q -n 2 $(TESTS)

test-fast: .venv/$(EXTRAS).installed
	$(BIN)/pytest -q -n 2 -m "not slow" $(TESTS)

# On Python 3.11, with the lowest versions that pyproject.toml allows, and pygame over pygame-ce as a user may have it.
oldest: .venv/$(EXTRAS).installed
	$(BIN)/uv venv --quiet --clear --python 3.11 .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct --editable '.[hub,judge,ray]'
	$(BIN)/uv pip install --quiet --python .venv/oldest pygame pytest pytest-xdist selenium setuptools
	.venv/oldest/bin/pytest -q -n 2 $(TESTS)

lint: .venv/$(EXTRAS).installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A benchmark that misses its target does not stop the others.
benchmark: .venv/$(EXTRAS).installed
	@missed=0; for name in $(BENCHMARKS); do \
	    echo "== $$name"; \
	    $(BIN)/python -u benchmarks/$$name.py $$(case $$name in scoring|curation) echo $(CLIPS);; esac) || missed=1; \
	done; exit $$missed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
