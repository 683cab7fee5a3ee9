PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
NPM := npm --prefix frontend
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder
NODE_MODULES := frontend/node_modules/.package-lock.json
export PATH := $(BIN):$(PATH)
# Without bytecode files, every process would compile TensorFlow afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-torch test test-all ready check check-python check-frontend bundle bench browser

demo: .venv/.demo
	$(BIN)/python -m demo $(FLAGS)

demo-torch: .venv/.demo-torch
	$(BIN)/python -m demo --torch $(FLAGS)

test: ready
	$(PYTEST) -m "not slow"

test-all: ready
	$(PYTEST)

ready:
	$(MAKE) --no-print-directory -j2 check browser

check: check-python check-frontend

check-python: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-frontend: $(NODE_MODULES) .venv/.dev
	$(NPM) run lint
	$(NPM) run typecheck
	$(NPM) test
	tools/check_generated.sh

bundle: .venv/.dev $(NODE_MODULES)
	$(BIN)/python tools/generate_api_types.py > frontend/src/api/types.ts
	$(NPM) run build

bench: .venv/.dev browser
	$(BIN)/python -m benchmarks $(ONLY)

browser: .venv/.dev
	tools/install_browser.sh

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.demo: pyproject.toml | $(BIN)/uv
	$(INSTALL) -e ".[demo,fast]"
	touch $@

# pip, unlike uv, heeds pip's settings, which may offer PyTorch's CPU build in place of gigabytes of CUDA.
.venv/.torch: | $(BIN)/uv
	$(BIN)/pip install --quiet --no-deps --no-compile "torch~=2.13.0"
	touch $@

.venv/.demo-torch: pyproject.toml | .venv/.torch
	$(INSTALL) -e ".[fast]" torch "tensorboard>=2.21"
	touch $@

.venv/.dev: pyproject.toml | .venv/.torch
	$(INSTALL) -e ".[dev]"
	touch $@

$(NODE_MODULES): frontend/package-lock.json
	@command -v npm >/dev/null || { echo "The front end needs Node.js 20 or later. Install it first." >&2; exit 1; }
	$(NPM) ci
