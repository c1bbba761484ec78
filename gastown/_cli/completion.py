"""Completes the names in a town. It is imported only while a shell is completing."""

from functools import partial

import click
from click.shell_completion import CompletionItem

from gastown._cli.calling import call
from gastown._core.console.text import one_line
from gastown.api._areas.completion import ListNames

# The kinds of name that a parameter takes. The key is the parameter's name, or "GROUP.name" where
# that name means different things in different groups.
_KINDS = {
    "rig": "rig",
    "rig_name": "rig",
    "polecat": "polecat",
    "nudge.target": "polecat daemon",
    "target": "branch",
    "retarget": "branch",
    "rig.branch": "branch",
    "targets": "polecat",
    "task": "task",
    "task_id": "task",
    "after": "task",
    "follow": "task",
    "issue": "task",
    "schedule": "schedule",
    "salvage_id": "salvage",
    "message_id": "mail",
    "reply_to": "mail",
    "address": "address daemon",
    "mail.ids": "mail",
    "mq.words": "request",
    "swarm.wanted": "swarm",
    "why.subject": "polecat former task",
    "wait.awaited": "task swarm",
    "feed.kind": "kind",
    "config.key": "setting",
    "agent": "agent",
}
_MOST_NAMES = 500


def complete_names(command: click.Command, path: str) -> None:
    """Have each parameter of the command complete the kinds of name that it takes."""
    group = path.partition(" ")[0]
    for param in command.params:
        if kinds := _KINDS.get(f"{group}.{param.name}") or _KINDS.get(str(param.name)):
            param.shell_complete = partial(_complete, kinds.split())  # type: ignore[method-assign]


def _complete(kinds: list[str], ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    return [
        CompletionItem(name, help=one_line(about, 50) or None)
        for name, about in call(ListNames(kinds)).items()
        if name.lower().startswith(incomplete.lower())
    ][:_MOST_NAMES]
