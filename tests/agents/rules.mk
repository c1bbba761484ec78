.PHONY: test-agents

.agents/.installed: tests/agents/install.sh
	sh tests/agents/install.sh .agents
	@touch $@

test-agents: setup .agents/.installed
	sh tests/agents/offline.sh $(BIN)/pytest -q -n 2 --dist worksteal --timeout 600 tests/agents
