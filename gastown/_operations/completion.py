"""The names that a shell can complete. It waits for them, so this never loads SQLModel."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from gastown._core.caller import Caller
from gastown._core.errors import GtError
from gastown._core.system.git import try_git
from gastown._core.town import Town, locate_town
from gastown.api._areas.completion import ListNames

_LIVE = "FROM polecat WHERE phase != 'removed'"
_ADDRESS = "rig || '/' || name"
# For each kind, a query whose rows are a name and a description.
_QUERIES = {
    "rig": "SELECT name, url FROM rig",
    "polecat": f"SELECT name, task_id {_LIVE} UNION SELECT {_ADDRESS}, task_id {_LIVE}",
    "former": "SELECT DISTINCT name, '' FROM polecat WHERE phase = 'removed'",
    "task": "SELECT id, substr(text, 1, 200) FROM task ORDER BY created_at DESC",
    "swarm": "SELECT id, name FROM swarm ORDER BY created_at DESC",
    "request": "SELECT id, status || ', ' || branch FROM merge_request WHERE status != 'merged'",
    "schedule": "SELECT name, cron FROM schedule",
    "salvage": "SELECT id, polecat || ': ' || summary FROM salvage",
    "mail": "SELECT 'msg-' || id, subject FROM mail WHERE recipient = 'mayor' AND status = 'open'",
    "daemon": "SELECT 'deacon', '' UNION SELECT name || '/witness', '' FROM rig"
    " UNION SELECT name || '/refinery', '' FROM rig",
    "address": f"SELECT 'mayor', '' UNION SELECT {_ADDRESS}, task_id {_LIVE}",
    "kind": "SELECT DISTINCT kind, '' FROM event",
}
_KINDS = ("agent", "setting", "branch", *_QUERIES)


def list_names(caller: Caller, request: ListNames) -> dict[str, str]:
    found: dict[str, str] = {}
    for kind in request.kinds:
        if kind not in _KINDS:
            raise GtError(f"there is no kind of name '{kind}'", f"Use {', '.join(_KINDS)}.")
        with suppress(GtError, sqlite3.Error):
            found = _names(caller, kind) | found
    return found


def _names(caller: Caller, kind: str) -> dict[str, str]:
    if kind == "agent":
        return dict.fromkeys(("claude", "codex", "gemini"), "")
    if kind == "setting":
        from gastown._core.settings.schema import known_keys

        return {key: field.description or "" for key, field in known_keys([]).items()}
    # Opened read-only, so that pressing Tab never makes or migrates a database.
    address = f"{locate_town(caller).database.as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, timeout=1)) as db:
        if kind == "branch":
            return _branches(locate_town(caller), db)
        return dict(db.execute(_QUERIES[kind]).fetchall())


def _branches(town: Town, db: sqlite3.Connection) -> dict[str, str]:
    """Return the branches of each rig's checkout, or those last fetched from its remote."""
    found: dict[str, str] = {}
    for rig, url, local in db.execute("SELECT name, url, local FROM rig").fetchall():
        where, refs = (
            (Path(url), "refs/heads") if local else (town.repo(rig), "refs/remotes/origin")
        )
        names = f"--format=%(refname:lstrip={refs.count('/') + 1})"
        found |= dict.fromkeys(try_git(where, "for-each-ref", names, refs).text.split(), rig)
    unwanted = {"HEAD", *(branch for (branch,) in db.execute("SELECT branch FROM polecat"))}
    return {name: rig for name, rig in found.items() if name not in unwanted}
