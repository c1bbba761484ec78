.PHONY: test-agents

.agents/.installed: tests/agents/install.sh
	sh tests/agents/install.sh .agents
	@touch $@

test-agents: setup .agents/.installed
	sh tests/agents/offline.sh $(BIN)/pytest -q -n 3 --dist worksteal tests/agents
