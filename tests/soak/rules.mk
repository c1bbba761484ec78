.PHONY: soak

# make soak SOAK="--seed 7 --seconds 120 --polecats 6 --rigs 1"
soak: setup
	$(BIN)/python -m tests.soak $(SOAK)
