# Each target sets up what it needs in .venv, with only Python, make and a C compiler.
PYTHON ?= python3
VENV ?= .venv
DATA ?=

BIN := $(abspath $(VENV))/bin
SOURCES := pyproject.toml meson.build meson.options \
	$(shell find sparsecli -name '*.py' -o -name '*.py[ix]' -o -name '*.px[di]' -o -name meson.build)
BENCHMARKS ?= coding learning solvers selection factorization denoise inpaint upscale applications unattended everything

.PHONY: demo test test-lowest lint bench clean
.DELETE_ON_ERROR:
.PRECIOUS: $(VENV)/extra-%

demo: $(VENV)/installed
	mkdir -p demo
	$(BIN)/sparsecli learn-dict sample_data/colour -o demo/dict.h5 -v
	$(BIN)/sparsecli encode sample_data/colour/chelsea.png -d demo/dict.h5 -o demo/codes.h5 --stride 2 -v
	$(BIN)/sparsecli decode demo/codes.h5 -o demo/chelsea.png -v
	$(BIN)/sparsecli inspect demo/dict.h5 --plot demo/atoms.png
	@echo "Look at demo/atoms.png and demo/chelsea.png. The command is $(VENV)/bin/sparsecli."

test: $(VENV)/extra-test
	PATH="$(BIN):$$PATH" pytest --numprocesses auto --maxprocesses 8

# With the oldest dependencies that pyproject.toml allows.
test-lowest:
	mkdir -p $(VENV)-lowest
	grep -o '"[a-z][a-z0-9]*>=[0-9.]*"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > $(VENV)-lowest/pins.txt
	PIP_CONSTRAINT=$(abspath $(VENV))-lowest/pins.txt $(MAKE) test VENV=$(VENV)-lowest

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/extra-bench
	for name in $(BENCHMARKS); do \
		PATH="$(BIN):$$PATH" python benchmarks/$$name.py $(if $(DATA),--data "$(DATA)") || exit; \
	done

clean:
	rm -rf $(VENV) $(VENV)-lowest demo

$(VENV)/installed: $(SOURCES)
	$(PYTHON) -m venv $(VENV)
	rm -rf $(VENV)/wheel
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir $(VENV)/wheel .
	$(BIN)/pip install --quiet --no-deps --force-reinstall $(VENV)/wheel/*.whl
	$(BIN)/pip install --quiet $(VENV)/wheel/*.whl
	touch $@

$(VENV)/extra-%: $(VENV)/installed
	$(BIN)/pip install --quiet "$$(echo $(VENV)/wheel/*.whl)[$*]"
	touch $@
