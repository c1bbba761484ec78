.PHONY: eval-verify

# Give COMPARATOR=COMMAND, AGENT=NAME or ORACLE=1. make hands them to the script through the environment.
eval-verify: setup
	$(BIN)/python -m tests.eval.score
