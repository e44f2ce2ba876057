PYTHON ?= python3
BIN := .venv/bin
SOURCES := tools harness backends

.PHONY: demo test lint baseline

demo: .venv/installed
	@echo "== IR goes through the built-in compiler, matches its CHECK lines, and is executed."
	$(BIN)/wavecheck test examples/passing --verify
	@echo "== LLVM 22 miscompiles this test, yet its CHECK lines pass."
	$(BIN)/wavecheck test examples/miscompile --toolchain llvmlite
	@echo "== Execution catches it."
	$(BIN)/wavecheck test examples/miscompile --toolchain llvmlite --verify; [ $$? -eq 1 ]

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

# mypy names modules after their folders, so it sees the sources through a folder called wavecheck.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typed/wavecheck
	for folder in $(SOURCES); do ln -sfn ../../../$$folder build/typed/wavecheck/$$folder; done
	cd build/typed && ../../$(BIN)/mypy --strict --config-file ../../setup.cfg -p wavecheck
	cd build/typed && ../../$(BIN)/lint-imports --config ../../setup.cfg

baseline: .venv/installed
	mkdir -p build
	$(BIN)/wavecheck test test --verify -o build/results.json || [ $$? -eq 1 ]
	$(BIN)/wavecheck gate build/results.json --baseline test/baseline.json --accept

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed
