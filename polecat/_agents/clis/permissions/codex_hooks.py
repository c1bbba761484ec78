"""Settles Codex's review of a project's hooks, which would stop a polecat at its start."""

import json
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from polecat._agents.clis.permissions.checkout import known_as, read_table, table
from polecat._agents.clis.permissions.codex import toml
from polecat._agents.interface import Start

_TIMEOUT = 30


def hook_choices(start: Start, home: Path, codex: list[str]) -> list[str]:
    """Return the arguments that keep on the hooks that the person reviewed, and no other.

    Codex files a review under the hook's path, with a hash. It asks even about a hook that is off,
    unless that has a hash too. `codex` is the program, with the settings that trust the sandbox.
    """
    folder = start.place.sandbox / ".codex"
    if not any(read_table(folder / name).get("hooks") for name in ("hooks.json", "config.toml")):
        return []
    reviews = table(table(read_table(home / "config.toml"), "hooks"), "state")
    choices = ",".join(_choices(start, reviews, codex))
    return ["-c", f"hooks.state={{{choices}}}"] if choices else []


def _choices(start: Start, reviews: dict[str, Any], codex: list[str]) -> Iterator[str]:
    sandbox = start.place.sandbox
    for hook in listed_hooks(codex, sandbox, start.env):
        key, digest = str(hook.get("key")), str(hook.get("currentHash"))
        if (name := key.removeprefix(f"{sandbox}/")) != key:
            theirs = (table(reviews, f"{top}/{name}") for top in known_as(start.checkout))
            is_on = any(r.get("trusted_hash") == digest and r.get("enabled", True) for r in theirs)
            yield f"{toml(key)}={{trusted_hash={toml(digest)},enabled={toml(is_on)}}}"


def listed_hooks(codex: list[str], folder: Path, env: Mapping[str, str]) -> list[dict[str, Any]]:
    """Ask Codex which hooks it finds. If it does not say, its own dialog will ask the person."""
    calls = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "gt", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    pipe, argv = subprocess.PIPE, [*codex, "app-server"]
    # Its input must stay open until it has answered, which `run` cannot do.
    with (
        suppress(OSError, ValueError, LookupError, TypeError, AttributeError),
        subprocess.Popen(
            argv, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
        ) as server,
    ):
        watchdog = threading.Timer(_TIMEOUT, server.terminate)
        watchdog.start()
        try:
            print(*map(json.dumps, calls), sep="\n", file=server.stdin, flush=True)
            for row in map(json.loads, server.stdout or ()):
                if row.get("id") == 2:
                    return list(row["result"]["data"][0]["hooks"])
        finally:
            watchdog.cancel()
            server.terminate()
    return []
