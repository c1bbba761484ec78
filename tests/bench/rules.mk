.PHONY: bench

.venv/.bench: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[bench]"
	@touch $@

# make bench BENCH="--rows patrol,quick --sizes 10,100"
bench: setup .venv/.bench
	$(BIN)/python -m tests.bench $(BENCH)
