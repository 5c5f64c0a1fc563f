BIN := .venv/bin
# uv fetches the Python of .python-version and installs the libraries. Where uv is not on the PATH,
# any python3 installs it into .uv/.
UV := $(or $(shell command -v uv),.uv/bin/uv)
INSTALL := "$(UV)" pip install --quiet --python .venv --constraints constraints.txt --editable
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: install run viz quick test lint benchmark

install: .venv/installed

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet uv

.venv/created: .python-version | $(filter .uv/bin/uv,$(UV))
	"$(UV)" venv --quiet --clear --seed .venv
	touch $@

# A run does without the extras that lack wheels for some systems, such as `frames`.
.venv/runnable: pyproject.toml constraints.txt .venv/created
	$(INSTALL) ".[noise]"
	touch $@

.venv/installed: pyproject.toml constraints.txt .venv/created
	$(INSTALL) ".[dask,frames,gwpy,noise,notebooks,s3,dev]"
	touch $@ .venv/runnable

run: .venv/runnable
	$(BIN)/kedro run

viz: .venv/runnable
	$(BIN)/kedro viz run

quick: install
	$(PYTEST) -m "not slow"

test: install
	$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: install
	$(BIN)/python -m benchmarks
