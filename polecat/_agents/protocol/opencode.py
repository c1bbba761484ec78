"""Makes OpenCode ask before it acts, without undoing what its own settings deny."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from gastown._core.errors import GtError
from gastown._core.system.run import run
from polecat._agents.protocol.builtin import BUILT_IN
from polecat._agents.protocol.plan import Plan

_VARIABLE = "OPENCODE_PERMISSION"
_OURS = BUILT_IN["opencode"].env[_VARIABLE]
_TIMEOUT = 60


def keeping_denials(plan: Plan, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to change. Only OpenCode knows all the files that its rules are in."""
    if plan.cli != "opencode" or env.get(_VARIABLE) != _OURS:
        return {}
    before = plan.argv[: plan.argv.index("acp")] if "acp" in plan.argv else plan.argv[:1]
    theirs = {name: value for name, value in env.items() if name != _VARIABLE}
    # If it cannot read its settings it will not start either, and says why then.
    with suppress(GtError, OSError, ValueError, AttributeError):
        argv = [*before, "debug", "config", "--pure"]
        printed = run(argv, cwd=Path(plan.folder), env=theirs, timeout=_TIMEOUT).text
        settings, _ = json.JSONDecoder().raw_decode(printed, printed.index("{"))
        return {_VARIABLE: json.dumps(with_denials(settings.get("permission", {})))}
    return {}


def with_denials(theirs: dict[str, Any]) -> dict[str, Any]:
    """Return gt's rules, followed by theirs for each tool of which they deny something.

    The last rule that matches wins, and a name that they use keeps its early place when the two are
    merged. So theirs come again under a pattern that only that tool's name fits.
    """
    rules: dict[str, Any] = json.loads(_OURS)
    for tool in [tool for tool, ours in rules.items() if ours != "deny"]:
        again = {"*": "ask"}
        for pattern, action in _rules_for(tool, theirs):
            if pattern == "*":
                again = {"*": "deny" if action == "deny" else "ask"}
            else:
                again.pop(pattern, None)
                again[pattern] = action
        if "deny" in again.values():
            rules[f"{tool[:-1]}?"] = again
    return rules


def _rules_for(tool: str, theirs: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, rules in theirs.items():
        if fnmatchcase(tool, name):
            yield from rules.items() if isinstance(rules, dict) else [("*", rules)]
