PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
PEERS := $(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'

.PHONY: setup demo test unit lint smoke test-gpu bench format

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[atari,dev,onnx,ray,tensorboard]'
	touch $@

demo: $(READY)
	$(BIN)/rlcli train env=maze agent=dqn
	$(BIN)/rlcli sweep optimizer=qmc experiment=slippery_maze

test: lint unit

unit: $(READY)
	$(BIN)/pytest --quiet --numprocesses 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

smoke: $(READY)
	$(BIN)/pytest --quiet --numprocesses 2 -m smoke

test-gpu: $(READY)
	$(BIN)/pytest --quiet -rs -m cuda
	if $(BIN)/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then \
		$(PEERS) && $(BIN)/python benchmarks/speed.py gpu; \
	fi

bench: $(READY)
	$(PEERS)
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/breadth.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/sweeps.py
	$(BIN)/python benchmarks/report.py
	$(BIN)/python benchmarks/resume.py
	$(BIN)/python benchmarks/optimizers.py
	$(BIN)/python benchmarks/sweep_against_sb3.py
	$(BIN)/python benchmarks/targets.py
	$(BIN)/python benchmarks/coverage_of_intervals.py
	$(BIN)/python benchmarks/textbook.py
	$(BIN)/python benchmarks/boards.py seed=101
	$(BIN)/python benchmarks/recipe.py
	for agent in dqn dqn_2015 munchausen qr_dqn pqn; do \
		$(BIN)/python benchmarks/recipe.py classic harder agent=$$agent seeds=1 && \
		$(BIN)/python benchmarks/recipe.py minatar agent=$$agent seeds=1 limit=300000 || exit; \
	done
	$(BIN)/python benchmarks/textbook.py rates

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
