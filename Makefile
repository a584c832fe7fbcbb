BIN := .venv/bin
# ansible-lint looks for its sibling programs on the PATH.
export PATH := $(CURDIR)/$(BIN):$(PATH)

# A lab often waits, so several run side by side.
LABS ?= 3
IN_LABS = --numprocesses $(LABS) --dist load --maxschedchunk 1

.PHONY: demo test pytest test-fast test-long chaos bench collection reference lint venv everything

demo:
	@scripts/system-packages control demo
	@exec scripts/lab demo

test: everything
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

pytest:
	$(BIN)/pytest $(IN_LABS)

test-fast: venv
	$(BIN)/pytest --numprocesses 2 --ignore tests/e2e -m 'not long and not slow'

test-long: everything
	$(BIN)/pytest $(IN_LABS) -m long

SEED ?= 1
ACTIONS ?= 40
chaos: everything
	$(BIN)/pytest -m long -s tests/e2e/test_chaos.py --seeds "$(SEED)" --actions $(ACTIONS)

bench: everything
	@$(BIN)/python -m bench $(PARTS)

lint: venv
	@scripts/system-packages lint
	shellcheck host/lib/*.sh roles/*/files/*.sh roles/*/files/*/*.sh runtime/etc/*.sh
	$(BIN)/ruff check
	$(BIN)/ruff format --check --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	ANSIBLE_INVENTORY_UNPARSED_FAILED=false $(BIN)/ansible-lint --offline --strict playbooks roles </dev/null 2>&1

collection: venv
	$(BIN)/python scripts/collection.py

reference: venv
	$(BIN)/python scripts/reference.py

venv:
	@scripts/system-packages control
	@scripts/venv

everything:
	@scripts/system-packages control lint lab test
	@scripts/venv
