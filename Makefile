BIN := .venv/bin
# ansible-lint looks for its sibling programs on the PATH.
export PATH := $(CURDIR)/$(BIN):$(PATH)

# The tests mostly wait, so several labs run side by side.
LABS ?= 3

.PHONY: demo test test-fast test-long chaos bench lint venv everything

demo:
	@scripts/system-packages control demo
	@exec scripts/lab demo

test: everything lint
	$(BIN)/pytest --numprocesses $(LABS) --dist worksteal

test-fast: venv
	$(BIN)/pytest --numprocesses 2 --ignore tests/e2e

test-long: everything
	$(BIN)/pytest --numprocesses $(LABS) --dist worksteal -m long

SEED ?= 1
ACTIONS ?= 40
chaos: everything
	$(BIN)/pytest -m long -s tests/e2e/test_chaos.py --seeds "$(SEED)" --actions $(ACTIONS)

bench: everything
	@$(BIN)/python -m bench $(PARTS)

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
