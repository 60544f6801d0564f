# The version in .python-version if it is installed, and otherwise the default one. The second lookup leaves
# the project's directory, where pyenv would insist on .python-version.
PRINT_EXECUTABLE = -c 'import sys; print(sys.executable)'
PYTHON ?= $(shell python$$(cat .python-version) $(PRINT_EXECUTABLE) 2>/dev/null || (cd / && python3 $(PRINT_EXECUTABLE)))
VENV ?= .venv
EXTRAS ?= test

.PHONY: run test bench lint

run: $(VENV)/.$(EXTRAS)
	$(VENV)/bin/formulations bench $(ARGS)

test: $(VENV)/.$(EXTRAS)
	$(VENV)/bin/pytest -n auto --dist worksteal $(ARGS)

bench: $(VENV)/.$(EXTRAS)
	$(VENV)/bin/pytest bench $(ARGS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# A marker that the environment holds the package with these extras.
$(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml
	"$(PYTHON)" -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
