.PHONY: test-agents

.agents/.installed: tests/agents/install.sh
	sh tests/agents/install.sh .agents
	@touch $@

.agents/project/.installed: tests/agents/install_project.sh | setup
	sh tests/agents/install_project.sh .agents/project $(BIN)/pip
	@touch $@

test-agents: setup .agents/.installed .agents/project/.installed
	sh tests/agents/offline.sh $(BIN)/pytest -q -n 2 --dist worksteal --timeout 600 tests/agents
