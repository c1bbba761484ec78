"""A HOME in which each CLI is logged in to the scripted model, and talks to nobody else."""

import json
import os
from pathlib import Path

import pytest

from tests.support.repos import write

CLIS = ("claude", "codex", "gemini")
PROTOCOL_CLIS = ("opencode", "copilot", "qwen")
ALL_CLIS = (*CLIS, *PROTOCOL_CLIS)
on_all_clis = pytest.mark.parametrize("cli", ALL_CLIS, indirect=True)
"""The fixture `cli` alone gives the three that have a terminal."""
INSTALLED = Path(__file__).parents[2] / ".agents"
_KEY = "made-up-key"

_CODEX = """\
# The person's own comment.
model = "scripted"
model_provider = "loopback"
check_for_update_on_startup = false

[model_providers.loopback]
name = "loopback"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "LOOPBACK_KEY"
request_max_retries = 1
stream_max_retries = 1

[analytics]
enabled = false

[feedback]
enabled = false

[features]
plugins = false
apps = false
"""
_GEMINI = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    # Left to choose, it would first ask the model which model to use.
    "model": {"name": "gemini-2.5-pro"},
}
_QWEN = {
    "model": {"generationConfig": {"modalities": {"image": True}}},
    # Its git note on each commit is never pushed, so it would be salvaged. The manual says so.
    "general": {"enableAutoUpdate": False, "gitCoAuthor": {"commit": False}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    # After each turn these ask the model again, which would take a step of the script.
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
    "ui": {"enableFollowupSuggestions": False},
}


def _opencode(url):
    options = {"baseURL": f"{url}/opencode/v1", "apiKey": "{env:LOOPBACK_KEY}"}
    models = {"scripted": {"limit": {"context": 200_000, "output": 8000}, "attachment": True}}
    models["scripted"]["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
    return {
        "provider": {"loopback": provider},
        "enabled_providers": ["loopback"],
        "model": "loopback/scripted",
        "share": "disabled",
    }


def log_in(home, url):
    """Write each CLI's settings, and return what the environment needs besides."""
    files = {
        ".claude.json": json.dumps({"hasCompletedOnboarding": True}),
        ".claude/settings.json": json.dumps({"permissions": {"ask": ["Bash(cp:*)"]}}),
        ".codex/config.toml": _CODEX.format(url=url),
        ".gemini/settings.json": json.dumps(_GEMINI),
        ".config/opencode/opencode.json": json.dumps(_opencode(url)),
        ".qwen/settings.json": json.dumps(_QWEN),
    }
    write(home, files)
    (home / "run").mkdir(mode=0o700)
    programs = [INSTALLED / "clis/node_modules/.bin", INSTALLED / "node/bin"]
    return {
        "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
        "SHELL": "/bin/bash",
        "XDG_RUNTIME_DIR": str(home / "run"),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": _KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_TMPDIR": str(home / "run"),
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_MAX_RETRIES": "1",
        "LOOPBACK_KEY": _KEY,
        "GEMINI_API_KEY": _KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        # With no key, Google's library would ask a cloud machine's metadata server for one.
        "METADATA_SERVER_DETECTION": "none",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        # OpenCode installs a package for plugins at its first start.
        "npm_config_offline": "true",
        # Or it would unpack 235 MB into each HOME.
        "COPILOT_PKG_CACHE_HOME": str(INSTALLED / "cache"),
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_TYPE": "openai",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/copilot/v1",
        "COPILOT_PROVIDER_API_KEY": _KEY,
        "COPILOT_MODEL": "scripted",
        "OPENAI_BASE_URL": f"{url}/qwen/v1",
        "OPENAI_API_KEY": _KEY,
        "OPENAI_MODEL": "scripted",
    }
