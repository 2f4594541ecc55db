PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

# tox needs a newer colorama than RecBole allows, so it has a small environment of its own and runs its commands in .venv.
.tox/runner/bin/tox:
	$(PYTHON) -m venv .tox/runner
	.tox/runner/bin/python -m pip install 'tox>=4.21'

demo: install
	$(BIN)/python -m bench run --methods all --datasets demo --out .demo

test: install .tox/runner/bin/tox
	.tox/runner/bin/tox
