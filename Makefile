PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: install demo test test-newest

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) '.[dev]'
	touch $@

# tox needs a newer colorama than RecBole allows, so the tools that run other commands have a small environment each.
.tox/tools/%/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install $*
	touch $@

demo: install
	$(BIN)/python -m bench run --methods all --datasets demo --out .demo

test: .venv/installed-dev .tox/tools/tox/installed
	.tox/tools/tox/bin/tox

# What a user's plain install would get today: the newest versions that pyproject.toml allows, and no constraints.
test-newest: .tox/tools/uv/installed
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	.tox/tools/uv/bin/uv venv --python $(PYTHON) "$$scratch/venv" && \
	.tox/tools/uv/bin/uv pip install --python "$$scratch/venv" --upgrade --reinstall-package bundle-bench . && \
	cd "$$scratch" && venv/bin/python -m bench run --methods all,recbole --datasets demo --profile smoke --cache-dir cache
