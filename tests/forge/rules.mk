.PHONY: test-forge

CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

.forge/bin/gitea:
	@test -n "$(CONDA)" || { echo "Install micromamba, or put Gitea's program at $@." >&2; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(CURDIR)/.forge --override-channels -c conda-forge "gitea=1.25"

test-forge: setup .forge/bin/gitea
	sh tests/agents/offline.sh $(BIN)/pytest -q -n 2 --dist worksteal -m gitea tests/forge
