# Every target sets up what it needs. `demo` needs only Python; the others also install Debian packages.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PACKAGES := llvm-14 llvm-14-tools llvm-15 llvm-16 llvm-19 llvm-22 clang-19 lld-19 qemu-user binutils-powerpc64-linux-gnu \
	csmith libcsmith-dev gcc cmake ninja-build cargo \
	libstdc++-12-dev $(foreach arch,arm64 riscv64 mips64r6el,libstdc++-12-dev-$(arch)-cross) \
	libseccomp2 postgresql pgbouncer sqlite3 microsocks redis-server prometheus chromium
LINTERS := actionlint shellcheck kustomize docker-compose
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT = $(SUDO) apt-get update -q && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
	$(if $(CI),-o Dpkg::Options::=--force-unsafe-io)

.PHONY: packages demo test lint setup stack

demo: $(VENV)/.installed
	$(BIN)/iselwatch demo

# The tests start the command hundreds of times, so its bytecode must exist even under PYTHONDONTWRITEBYTECODE.
# Many wait for servers, so there is one process more than there are cores.
test: | $(BIN)/pip
	$(MAKE) -j3 lint setup
	$(BIN)/python -m compileall -q cli dashboards engine migrations services workers
	$(BIN)/pytest -n $$(($$(nproc) + 1)) --dist loadgroup -q $(TESTS)

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(VENV)/.developing $(VENV)/linters packages

# Outside CI, a package that cannot be had only makes its tests skip.
packages: | $(BIN)/pip
	@missing=$$(for package in $(PACKAGES); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; done); \
	[ -z "$$missing" ] || { $(APT) $$missing; } || { [ -z "$$CI" ] && for package in $$missing; do \
		$(SUDO) apt-get install -qy --no-install-recommends $$package || echo "cannot install $$package"; done; }

# Debian lacks these, so they come from conda-forge.
$(VENV)/linters: | $(BIN)/pip
	micromamba create -qy -p $(abspath $@) -c conda-forge $(LINTERS) || { rm -rf $@; [ -z "$$CI" ]; }

stack: setup
	PYTHONPATH=testing $(BIN)/python deploy/stack.py $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV) || { $(APT) python3-venv && $(PYTHON) -m venv $(VENV); }

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.developing: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ $(VENV)/.installed
