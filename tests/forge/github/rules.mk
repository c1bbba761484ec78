.PHONY: github-api

# GitHub's published descriptions of its APIs, which the stand-in and the client are held to.
GITHUB_API := @octokit/openapi@24.0.0 @octokit/graphql-schema@16.0.0

.github-api/.installed: tests/forge/github/rules.mk
	@command -v npm >/dev/null || { echo "Install npm, which fetches $(GITHUB_API)." >&2; exit 1; }
	rm -rf .github-api && mkdir .github-api
	cd .github-api && npm pack --loglevel=error $(GITHUB_API) \
		&& tar xzf octokit-graphql-schema-*.tgz --strip-components=1 package/schema.graphql \
		&& tar xzf octokit-openapi-*.tgz --strip-components=2 \
			package/generated/api.github.com.json package/generated/ghes-3.17.json \
		&& rm *.tgz
	@touch $@

github-api test-all: .github-api/.installed
