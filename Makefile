# Every target makes what it needs in .venv. It takes Python 3.11 or later and GCC 11 or later.
PYTHON ?= python3
# More than two cores can run, since the daemon tests mostly wait.
TEST_PROCESSES ?= 3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start hundreds of Python processes, which should not each compile peerd anew.
unexport PYTHONDONTWRITEBYTECODE

PLATFORM_TESTS := test-newest test-lowest test-checked test-aarch64

.PHONY: demo build test test-deploy $(PLATFORM_TESTS) lint bench fuzz docker-demo clean

demo: build
	@examples/demo.sh

build: .venv/.built

test: build .venv/.group-test
	$(BIN)/pytest --numprocesses=$(TEST_PROCESSES) --dist=loadfile --ignore=tests/deploy $(PYTEST_FLAGS)

# Apart, since they compile the package twice more and build an image.
test-deploy: build .venv/.group-test
	$(BIN)/pytest tests/deploy $(PYTEST_FLAGS)

$(PLATFORM_TESTS): test-%: .venv/.group-platforms
	tests/platforms.sh $* $(PYTEST_FLAGS)

lint: build .venv/.group-test .venv/.group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/cython-lint kernels/*.pyx kernels/*.pxd kernels/*.pxi
	$(BIN)/lint-imports
	protos/generate.sh --check

bench: build .venv/.group-bench
	$(BIN)/python benchmarks/speed.py $(BENCH_FLAGS)

fuzz: build .venv/.group-test .venv/.group-fuzz
	fuzz/run.sh $(FUZZ_FLAGS)

docker-demo:
	docker/demo.sh

clean:
	rm -rf .venv build dist peerd.egg-info peerd/kernels/*.so

# Dependency groups need pip 25.1.
.venv/.pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "peerd needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade 'pip>=25.1'
	@touch $@

# The folder is listed too, since renaming or deleting a kernel makes no file newer.
.venv/.built: .venv/.pip pyproject.toml setup.py kernels $(wildcard kernels/*)
	@echo "Compiling the kernels, which takes a few minutes the first time."
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.group-%: .venv/.pip pyproject.toml
	$(BIN)/pip install --quiet --group $*
	@touch $@
