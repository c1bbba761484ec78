.PHONY: eval-verify

# Give COMPARATOR=COMMAND or AGENT=NAME. make hands both to the script through the environment.
eval-verify: setup
	$(BIN)/python -m tests.eval.score
