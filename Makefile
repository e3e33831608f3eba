PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test check install redis lock

run: install
	@$(BIN)/dodgeburn serve $(ARGS)

test: install
	$(BIN)/pytest $(ARGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

install: .venv/installed redis

.venv/installed: requirements.lock pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

redis: .venv/installed
	@sh scripts/install-redis.sh

# Resolves anew in a scratch environment. Torch's own GPU libraries follow from its pin.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet '.[dev]'
	build/lock/bin/pip freeze --exclude dodgeburn | sed 's/+.*//' \
		| grep -Eiv '^(nvidia|cuda|triton)' > requirements.lock
