# Where uv is absent it is installed from PyPI, into a folder on PATH if we may write to one.
USER_BIN := $(HOME)/.local/bin
on_path = $(findstring :$(1):,:$(PATH):)
writable = $(shell test -w "$(1)" && echo yes)
SHARED_BIN := $(if $(and $(call on_path,/usr/local/bin),$(call writable,/usr/local/bin)),/usr/local/bin)
UV_BIN := $(if $(call on_path,$(USER_BIN)),$(USER_BIN),$(or $(SHARED_BIN),$(USER_BIN)))
UV := $(if $(shell command -v uv),uv,"$(UV_BIN)/uv")

# Many images set this. Compiling the dependencies at each start would then take longer than the rest of it.
unexport PYTHONDONTWRITEBYTECODE

# Each process starts its own servers; tests/conftest.py keeps together the tests that share one.
PARALLEL := -n 2 --dist loadgroup

.PHONY: demo test test-full lint format docs histories benchmarks uv

demo: uv
	$(UV) run afterwit demo

test: lint
	$(UV) run pytest $(PARALLEL) -m "not full"

test-full: lint
	$(UV) run --group examples pytest $(PARALLEL)

lint: uv
	$(UV) run ruff format --check
	$(UV) run ruff check
	$(UV) run mypy
	$(UV) run lint-imports

format: uv
	$(UV) run ruff check --fix-only
	$(UV) run ruff format

docs: uv
	$(UV) run python -m tests.docs.references

# Only for workflows that no release runs yet: once one does, its histories must go on replaying.
histories: uv
	$(UV) run python -m tests.workflows.record_histories

benchmarks: uv
	$(UV) run python -m benchmarks

# uv is a single executable, so only that is kept. Some Pythons come without pip, others without venv.
uv:
	@command -v $(UV) >/dev/null || { \
		set -e; echo "Installing uv into $(UV_BIN)"; \
		work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; python=python3; \
		python3 -m pip --version >/dev/null 2>&1 || { python3 -m venv "$$work/venv"; python="$$work/venv/bin/python"; }; \
		PIP_ROOT_USER_ACTION=ignore "$$python" -m pip install --quiet --disable-pip-version-check --target "$$work/uv" uv; \
		mkdir -p "$(UV_BIN)"; mv "$$work/uv/bin/uv" "$(UV_BIN)/uv"; }
	@command -v uv >/dev/null || echo 'To run uv yourself: export PATH="$(UV_BIN):$$PATH"'
