PYTHON ?= python3
VENV ?= .venv
GROUPS ?= $(sort $(notdir $(patsubst %/,%,$(dir $(wildcard tests/heavy/*/test_*.py)))))
BIN := $(VENV)/bin

.PHONY: demo test test-all test-heavy lint bench schemas sandbox

demo: $(VENV)/.installed sandbox
	$(BIN)/harnessforge demo

test: $(VENV)/.installed-dev sandbox
	$(BIN)/pytest -q -n auto --dist worksteal

test-all: test test-heavy

# One group alone: make test-heavy GROUPS=browser
test-heavy: $(addprefix heavy-,$(GROUPS))

heavy-%: $(VENV)/.installed-dev sandbox
	[ ! -f tests/heavy/$*/setup.sh ] || VENV=$(abspath $(VENV)) bash tests/heavy/$*/setup.sh
	$(BIN)/pytest -q -m heavy tests/heavy/$*

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ARGS="--large PATH --small PATH"
bench: $(VENV)/.installed-dev sandbox
	VENV=$(abspath $(VENV)) $(BIN)/python benchmarks $(ARGS)

schemas: $(VENV)/.installed-dev
	$(BIN)/python scripts/schemas.py

sandbox:
	@[ "$$(uname)" != Linux ] || command -v bwrap >/dev/null || scripts/need bubblewrap

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Try: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need "$$($(PYTHON) -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv

$(VENV)/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode --python $(VENV) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode --python $(VENV) -e '.[dev]'
	@touch $@
