#!/bin/sh
# Installs pinned copies of the agent CLIs, and a Node that runs them, into one folder.
set -eu

folder=${1:?usage: install.sh FOLDER}
packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
    opencode-ai@1.19.5 @github/copilot@1.0.102 @qwen-code/qwen-code@0.24.4"
node_major=22

mkdir -p "$folder/node/bin" "$folder/clis"
folder=$(cd "$folder" && pwd)

new_enough() {
    "$1" -e "process.exit(parseInt(process.versions.node) >= $node_major ? 0 : 1)" 2>/dev/null
}

if new_enough "$folder/node/bin/node"; then
    :
elif new_enough node; then
    ln -sf "$(node -p process.execPath)" "$folder/node/bin/node"
else
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "cannot install the agent CLIs: they need Node $node_major or newer" >&2
        echo "Put one on PATH (nvm install $node_major), or install micromamba to fetch it." >&2
        exit 1
    }
    rm -rf "$folder/node"
    "$conda" create --yes --quiet --prefix "$folder/node" --override-channels \
        --channel conda-forge "nodejs=$node_major"
fi

PATH="$folder/node/bin:$PATH"
# shellcheck disable=SC2086
npm install --prefix "$folder/clis" --save-exact --no-package-lock --no-audit --no-fund $packages
