PYTHON ?= python3
BIN := .venv/bin
C_SOURCES := $(wildcard csrc/*/*)

# Modules are compiled on first use, not by pip. Without bytecode each start takes a second more.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-unit test-all test-free-threaded old-glibc lint benchmark clean

demo: .venv/with-core
	$(BIN)/hwcount demo

# Tests that need two free CPUs run alone. Status 5 means that ARGS chose no test of that half,
# which is a failure only if it holds for both.
test: WHICH := and not slow
test test-all: .venv/with-test
	$(BIN)/pytest -m 'not sampling $(WHICH)' -n 2 --dist loadfile --no-loadscope-reorder $(ARGS); \
	first=$$?; [ $$first = 0 ] || [ $$first = 5 ] || exit $$first; \
	$(BIN)/pytest -m 'sampling $(WHICH)' $(ARGS); \
	second=$$?; if [ $$second = 5 ]; then exit $$first; else exit $$second; fi
	$(if $(WHICH)$(ARGS),,$(MAKE) test-free-threaded)

# These need no compiler and no idle CPU.
test-unit: .venv/with-test
	$(BIN)/pytest tests/unit -m 'not slow' -n 2 $(ARGS)

# These two take a Python and a C library from conda-forge, and need micromamba.
test-free-threaded:
	.ci/check-free-threaded

old-glibc: .venv/with-test
	.ci/check-old-glibc $(BIN)/python

lint: .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	CFLAGS="-Wall -Wextra -Werror" $(BIN)/python setup.py -q build_ext --force -j2 \
		--build-lib build/strict --build-temp build/strict

benchmark: .venv/with-benchmark
	$(BIN)/pytest benchmarks $(ARGS)

clean:
	rm -rf .venv build *.egg-info hwcount/kernel/*.so

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# An editable install also compiles the C parts, so it is repeated when they change. Each extra here
# holds the one for tests.
.venv/with-%: pyproject.toml setup.py $(C_SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --editable '.$(if $(filter-out core,$*),[$*])'
	touch $@ .venv/with-core $(if $(filter-out core,$*),.venv/with-test)
