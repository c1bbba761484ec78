"""A polecat's task passes to another agent in the same sandbox, with a note that gt makes."""

import textwrap
import time
from collections.abc import Sequence
from dataclasses import asdict

from gastown._core.console.text import one_line, printable
from gastown._core.errors import GtError
from gastown._core.ledger import mail_store
from gastown._core.ledger.events import record
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.system.git import git, uncommitted_files
from gastown._core.town import Town
from polecat._agents.interface import Reading
from polecat._lifecycle.launch import Launch, plan_launch
from polecat._state.polecats import sandbox_of
from polecat._state.remarks import all_remarks, stored_remarks
from polecat._state.story import Kind, entry, in_words, tell

_MOST_LISTED, _LONGEST_LINE, _GIT_TIMEOUT = 30, 160, 20
_LEAD = (
    "You take this task over from another agent, in the same sandbox. It could not go on, and may"
    " have stopped in the middle of a step. Check its work, and carry on from it."
)


def note_for_next_agent(town: Town, polecat: Polecat, last: Reading) -> str:
    """Say where the task stands, with no model's help. Call it outside a transaction."""
    with reading(town) as db:
        mail = mail_store.inbox(db.raw, polecat.address, unread=True)
        in_every_brief = stored_remarks(db, polecat)
    typed = [each for each in all_remarks(town, polecat) if each not in in_every_brief]
    letters = [f"{mail_store.mail_id(m.id)} from {m.sender}: {m.subject}" for m in mail]
    parts = [
        _LEAD,
        *_work_so_far(town, polecat),
        _listed("Unread mail, for `gt mail read`", letters),
        _quoted("Said in its session", in_words(typed)),
        _quoted("Messages that did not reach it", "\n\n".join(last.unread)),
        _last_words(polecat, last),
    ]
    return "\n\n".join(filter(None, parts))


def pass_on(db: Db, polecat: Polecat, agent: str, last: Reading, note: str, reason: str) -> None:
    """Make `agent` the polecat's, and plan its launch, which ends the one before."""
    task = db.need(Task, polecat.task_id)
    record(db, "fallback", f"{agent} takes over from {polecat.agent}, since {reason}", polecat)
    if words := _last_words(polecat, last):  # For the agents after the next.
        tell(task, entry(Kind.HANDOFF, polecat.name, words))
    tokens = asdict(last.tokens) if last.tokens else {}
    earlier = {"agent": polecat.agent, "left_at": time.time(), "tokens": tokens}
    polecat.earlier_agents = [*polecat.earlier_agents, earlier]
    polecat.earlier_tokens += last.tokens.total if last.tokens else 0
    polecat.agent, polecat.stands_in_for = agent, None if agent == task.agent else task.agent
    plan_launch(db, polecat, Launch.FALLBACK, note)


def _work_so_far(town: Town, polecat: Polecat) -> list[str]:
    sandbox = sandbox_of(town, polecat)
    log = "log", "--no-show-signature", "--format=%h %s", "--first-parent"
    try:
        files = uncommitted_files(sandbox, timeout=_GIT_TIMEOUT)
        commits = git(sandbox, *log, f"{polecat.base}..HEAD", "--", timeout=_GIT_TIMEOUT)
    except (GtError, OSError):  # An agent can mend a sandbox, so this must not stop its launch.
        return ["`git log` and `git status` should show its work, but they failed just now."]
    return [
        _listed("Commits so far, newest first", commits.splitlines()) or "It has no commit yet.",
        _listed("Files with changes that are not committed", files),
    ]


def _last_words(polecat: Polecat, last: Reading) -> str:
    return _quoted(f"The last message of {one_line(polecat.agent, 60)}", last.last_message)


def _listed(heading: str, items: Sequence[str]) -> str:
    lines = [f"- {one_line(item, _LONGEST_LINE)}" for item in items[:_MOST_LISTED]]
    if len(items) > _MOST_LISTED:
        lines.append(f"- and {len(items) - _MOST_LISTED} more")
    return _quoted(heading, "\n".join(lines))


def _quoted(heading: str, text: str) -> str:
    """The text is indented, so that none of it can pass for gt's own words."""
    text = printable(text).strip()
    return f"{heading}:\n{textwrap.indent(text, '  ')}" if text else ""
