BIN := .venv/bin
# ansible-lint looks for its sibling programs on the PATH.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-fast test-long lint venv everything

demo:
	@scripts/system-packages control demo
	@exec scripts/lab demo

test: everything lint
	$(BIN)/pytest

test-fast: venv
	$(BIN)/pytest tests/fleet tests/store tests/panel

test-long: everything
	$(BIN)/pytest -m long

lint: venv
	$(BIN)/ruff check
	$(BIN)/ruff format --check --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	ANSIBLE_INVENTORY_UNPARSED_FAILED=false $(BIN)/ansible-lint --offline --strict playbooks roles </dev/null 2>&1

venv:
	@scripts/system-packages control
	@scripts/venv

everything:
	@scripts/system-packages control lab test
	@scripts/venv
