PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test bench check-gpu bundled-model open-model

install: .venv/installed
	@echo "ipd is installed. Activate it with: source $(BIN)/activate"

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "ipd needs Python 3.14 or newer. Name one with: make PYTHON=python3.14"; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		{ echo "$(PYTHON) cannot make virtual environments. On Debian: apt install python3-venv"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	@touch $@

demo: install
	$(BIN)/ipd annotate .venv/lib/python*/site-packages/ultralytics/assets/zidane.jpg

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

bench: .venv/installed
	$(BIN)/python -m benchmarks.speed $(if $(DATA),--data "$(DATA)")

check-gpu: .venv/installed
	$(BIN)/python -m benchmarks.gpu

# DATA holds the photos that docs/model-card.md lists.
bundled-model open-model: %-model: .venv/installed
	@test -d "$(DATA)/faces" -a -d "$(DATA)/bodies" || \
		{ echo "Name the folder that holds faces/ and bodies/: make $@ DATA=PATH"; exit 1; }
	$(BIN)/python -m pretraining $* "$(DATA)" $(if $(WORK),--work "$(WORK)")
