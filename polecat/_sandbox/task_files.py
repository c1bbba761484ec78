"""A task's text and the environment that it was slung in, kept on disk until the task ends.

The environment holds keys, so it is in one owner-only file and nowhere else.
"""

import json
import os
import re
import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sqlmodel import col, select

from gastown._core.environments.tokens import withheld_tokens
from gastown._core.login import daemon_environment, with_latest_login
from gastown._core.settings.load import last_good_settings
from gastown._core.store.prepared import Prepared
from gastown._core.store.session import Db, lend_connection, reading, writing
from gastown._core.store.tables.polecats import ENDED, FINAL, Phase, Polecat, Task, TaskStatus
from gastown._core.store.tables.pulls import UNENDED, PullRequest
from gastown._core.system.environment import inheritable
from gastown._core.system.files import private_dir, write_atomically
from gastown._core.system.removal import remove_tree
from gastown._core.town import Town
from polecat._sandbox.attachments import attachments_of

_ORPHAN_AGE = 3600.0
_OPTIONS = (
    *("rig", "author", "agent", "target", "base", "after", "also_after", "no_merge", "created_at"),
    *("priority", "context", "attachments", "edited_by", "edited_at", "reverts", "follows"),
    *("issue_number", "issue_url"),
)
_OPEN = Prepared(select(Task.id).where(col(Task.status).in_(set(TaskStatus) - set(ENDED))))
# These read what `exports` wrote. `shlex.split` would too, but goes a character at a time.
_EXPORT = re.compile(r"""command export (\w+)=((?:'[^']*'|"'"|[^\s'"])*)\n""")
_QUOTED = re.compile("'([^']*)'|\"(')\"")


def task_file(town: Town, task_id: str) -> Path:
    return town.state / "tasks" / task_id / "task.md"


def environment_file(town: Town, task_id: str) -> Path:
    return town.state / "tasks" / task_id / "environment"


def exports(env: Mapping[str, str]) -> str:
    """Write an environment as lines for `sh`. With `command`, a read-only variable is not fatal."""
    return "".join(
        f"command export {name}={shlex.quote(value)}\n"
        for name, value in env.items()
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
    )


def write_task_files(town: Town, task: Task, env: Mapping[str, str] | None) -> None:
    """With no `env`, the task keeps the environment that it has."""
    private_dir(town.state / "tasks")
    private_dir(task_file(town, task.id).parent)
    write_atomically(task_file(town, task.id), task.text.encode())
    if env is not None:
        write_atomically(environment_file(town, task.id), exports(env))
    options = json.dumps({name: getattr(task, name) for name in _OPTIONS})
    write_atomically(_options_file(town, task.id), options, durable=False)


def refresh_task_file(town: Town, task: Task) -> None:
    """An edit that was killed may have changed the file and not the record."""
    with suppress(FileNotFoundError):
        if task_file(town, task.id).read_bytes() != task.text.encode():
            write_task_files(town, task, None)


def discard_draft(town: Town, task_id: str) -> None:
    """Delete the files of a task that was refused before it was stored."""
    remove_tree(attachments_of(town, task_id))
    remove_tree(task_file(town, task_id).parent)


def task_as_slung(town: Town, task_id: str) -> Task | None:
    """Read a task from its files, for when its record is lost. Version 0.1 kept too little."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        options = json.loads(_options_file(town, task_id).read_bytes())
        text = task_file(town, task_id).read_bytes().decode()
        return Task(id=task_id, text=text, **{name: options[name] for name in _OPTIONS})
    return None


def _options_file(town: Town, task_id: str) -> Path:
    return task_file(town, task_id).with_name("options.json")


def task_environment(town: Town, task_id: str) -> dict[str, str]:
    """Return the environment that a task was slung in, with the person's latest login.

    It may lead into their checkout, so what runs in a worktree gets it through a `Repointer`.
    """
    stored = read_exports(environment_file(town, task_id))
    return with_latest_login(town, stored) if stored else daemon_environment(town)


def read_exports(file: Path) -> dict[str, str]:
    """Return the variables in a file that `exports` wrote, or none if it is gone."""
    try:
        script = os.fsdecode(file.read_bytes())
    except FileNotFoundError:
        return {}
    return {name: _QUOTED.sub(r"\1\2", value) for name, value in _EXPORT.findall(script)}


def callers_environment(town: Town) -> dict[str, str]:
    """Return the environment to keep for a task or a request that the caller makes.

    A polecat's stand-ins are deleted with its task, so what they stand for is kept instead.
    """
    caller, env = town.caller, inheritable(town.caller.env)
    if caller.spawn_id and (own_task := caller.env.get("GT_TASK_FILE")):
        slung = read_exports(Path(own_task).with_name("environment"))
        short_lived = str(town.spawn_dir(caller.spawn_id))
        env = {name: value for name, value in env.items() if short_lived not in value}
        env |= {name: slung[name] for name in slung.keys() & caller.env.keys() - env.keys()}
        # The Refinery needs the forge's token for this one too.
        env = withheld_tokens(slung, last_good_settings(town, caller.env.get("GT_RIG"))[0]) | env
    return env


def clear_ended_tasks(town: Town) -> None:
    """Delete the files of tasks that have ended, and of the polecats that worked on them."""
    folder = town.state / "tasks"
    with lend_connection(town) as connection:
        open_tasks = {task_id for (task_id,) in _OPEN.run(connection, {})}
    names = [n for n in os.listdir(folder) if n not in open_tasks] if folder.exists() else []
    if not names:
        return
    with reading(town) as db:
        if not _deletable(db, names):
            return
    # Under the write lock, or a retry could bring a task back as its files go.
    with writing(town) as db:
        for task_id in _deletable(db, names):
            for spawn_id in db.exec(select(Polecat.id).where(Polecat.task_id == task_id)):
                remove_tree(town.spawn_dir(spawn_id))
            if (task := db.get(Task, task_id)) is None or task.status in FINAL:
                remove_tree(attachments_of(town, task_id))
            remove_tree(folder / task_id)


def _deletable(db: Db, names: list[str]) -> list[str]:
    """Return the tasks whose files can go: they ended and have no polecat, or were never stored."""
    statuses = dict(db.exec(select(Task.id, Task.status).where(col(Task.id).in_(names))).all())
    ended = [name for name, status in statuses.items() if status in ENDED]
    live = select(Polecat.task_id).where(
        col(Polecat.task_id).in_(ended), Polecat.phase != Phase.REMOVED
    )
    # Its pull request is yet to be closed, with the login that it was slung with.
    to_close = select(PullRequest.id).where(
        col(PullRequest.stage).in_(UNENDED), col(PullRequest.is_followed)
    )
    in_use = {*db.exec(live), *db.exec(to_close)} if ended else set()
    orphans = [name for name in names if name not in statuses and _is_old(db.town, name)]
    return [name for name in ended if name not in in_use] + orphans


def _is_old(town: Town, task_id: str) -> bool:
    """Whether a task's files are too old to belong to a sling that has yet to store the task."""
    try:
        return time.time() - task_file(town, task_id).parent.stat().st_mtime > _ORPHAN_AGE
    except FileNotFoundError:
        return False
