PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Tests start many processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow examples lint bench bench-gpu docs site

demo: $(VENV)/.train  ## Train an agent with Stable-Baselines3, and see how it does
	run=runs/demo-$$(date +%Y%m%d-%H%M%S) && $(BIN)/spades train --out $$run && \
	$(BIN)/spades eval $$run greedy && $(BIN)/spades eval $$run heuristic

test: $(VENV)/.dev
	$(BIN)/pytest -n 2

test-slow: $(VENV)/.dev  ## Real processes, kills, full disks and clusters
	$(BIN)/pytest -n 2 -m slow

examples: $(VENV)/.dev $(VENV)/.examples  ## The third-party examples, briefly
	. $(BIN)/activate && bash scripts/run_examples.sh

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/speed.py

bench-gpu: $(VENV)/.dev  ## Every check and figure for an accelerator. Install JAX for it into the venv first.
	$(BIN)/python benchmarks/gpu.py

docs: $(VENV)/.dev  ## Refresh the generated tables
	$(BIN)/python scripts/update_docs.py

site: $(VENV)/.dev  ## Build the manual into site/. Warnings and broken links are errors.
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet docs site

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra that is installed.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
