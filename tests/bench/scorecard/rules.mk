.PHONY: scorecard

# make scorecard SCORECARD="--seed 7 --runs 2 --cli-runs 0 --only spinner"
scorecard: setup .agents/.installed
	@sh tests/agents/offline.sh $(BIN)/python -m tests.bench.scorecard $(SCORECARD)
