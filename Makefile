# Each target sets up what it needs in a virtual environment of its own, inside the checkout.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs soak harnesses github bench clean

demo: .venv-demo/.ready
	.venv-demo/bin/inbox demo --code

# The tests start thousands of processes, which would each compile the source if they may not cache it.
test: $(VENV)/.ready
	$(BIN)/python -m compileall -q src
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto $(ARGS)

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.ready
	$(BIN)/python scripts/reference.py

soak: $(VENV)/.ready
	INBOX_TEST_SOAK=1 $(BIN)/pytest -n auto --timeout=0 tests/evidence tests/cli/test_races.py tests/rules/test_plans.py \
		tests/store tests/upkeep/test_import.py tests/run/test_careless.py \
		tests/runner/test_big_plan.py tests/lander/test_batches.py $(ARGS)

harnesses: $(VENV)/.ready
	$(BIN)/pytest --timeout=900 tests/real_agents $(ARGS)

# Holds the stand-in for GitHub to the published description of its API, which comes from npm.
github: $(VENV)/.ready
	mkdir -p build/openapi
	cd build/openapi && tar xzf "$$(npm pack --silent @octokit/openapi)" package/generated/api.github.com.json
	INBOX_TEST_OPENAPI=$(CURDIR)/build/openapi/package/generated/api.github.com.json \
		$(BIN)/pytest -n auto tests/forge -k "not gitea" $(ARGS)

# Reinstalled every time, since the figures are those of a built wheel.
bench:
	test -d .venv-bench || $(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q --upgrade pip
	.venv-bench/bin/pip install -q ".[postgres,serve]" -r benchmarks/requirements.txt
	.venv-bench/bin/pip install -q --force-reinstall --no-deps .
	.venv-bench/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .venv-demo .venv-bench build dist

.venv-demo/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e .
	touch $@

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e ".[test,lint]"
	touch $@
