# Where uv is absent, it is installed from PyPI into a private environment and linked into the user's bin folder.
UV_HOME := $(HOME)/.local/share/afterwit-uv
USER_BIN := $(HOME)/.local/bin
UV := $(or $(shell command -v uv),$(USER_BIN)/uv)

.PHONY: demo test test-full lint format

demo: | $(UV)
	$(UV) run afterwit demo

test: lint
	$(UV) run pytest -m "not full"

test-full: lint
	$(UV) run pytest

lint: | $(UV)
	$(UV) run ruff format --check
	$(UV) run ruff check
	$(UV) run mypy
	$(UV) run lint-imports

format: | $(UV)
	$(UV) run ruff check --fix-only
	$(UV) run ruff format

$(USER_BIN)/uv:
	python3 -m venv $(UV_HOME)
	$(UV_HOME)/bin/pip install --quiet uv
	mkdir -p $(USER_BIN)
	ln -sf $(UV_HOME)/bin/uv $@
