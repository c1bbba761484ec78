"""Reads what the forge and git say of one pull request."""

import time
from dataclasses import dataclass, field, replace

from gastown._core.console.text import one_line
from gastown._core.ledger.events import record
from gastown._core.rigs.repo import fetch_target
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, writing
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.queue import MergeRequest
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import try_git
from gastown._core.town import Town
from polecat._state.pulls import accept_commits
from polecat._state.requests import task_of
from refinery._forge.connect import Connection
from refinery._forge.interface import Forge, ForgeError, Trouble
from refinery._forge.records import CheckState, Comment, PullState
from refinery._forge.trust import is_obeyed
from refinery._queue.context import Interrupted
from refinery._queue.pulls.branch import fetch_tip, others_commits
from refinery._queue.pulls.comments import asks_for_something
from refinery._queue.pulls.decide import Case, Seen, comment_key, failed_checks


@dataclass
class Visit:
    """One pass over a rig's pull requests. What it learns is not trusted for longer than that."""

    town: Town
    rig: Rig
    settings: Settings
    env: dict[str, str]
    connection: Connection
    _obeyed: dict[tuple[str, bool], bool] = field(default_factory=dict)
    _targets: dict[str, str] = field(default_factory=dict)
    _checks: dict[str, dict[str, CheckState]] = field(default_factory=dict)

    @property
    def forge(self) -> Forge:
        return self.connection.forge

    def target(self, branch: str) -> str:
        if branch not in self._targets:
            self._targets[branch] = fetch_target(self.town, self.rig, branch, self.env)
        return self._targets[branch]

    def checks_on(self, commit: str) -> dict[str, CheckState]:
        if commit not in self._checks:
            self._checks[commit] = {c.name: c.state for c in self.forge.checks(commit)}
        return self._checks[commit]

    def obeys(self, comment: Comment) -> bool:
        who, bots = (comment.author, comment.is_bot), self.settings.forge.trusted_bots
        if who not in self._obeyed:
            self._obeyed[who] = is_obeyed(self.connection, bots, *who)
        return self._obeyed[who]


def unchanged(db: Db, case: Case) -> tuple[PullRequest, MergeRequest]:
    """Read a case's rows again. Raise `Interrupted` if the queue or the person has moved them."""
    pull, request = db.need(PullRequest, case.pull.id), db.need(MergeRequest, case.request.id)
    before = case.pull.stage, case.request.id, case.request.updated_at, case.request.target
    if (pull.stage, pull.request_id, request.updated_at, request.target) != before:
        raise Interrupted
    return pull, request


def look(visit: Visit, case: Case) -> tuple[Case, Seen]:
    """Ask only what the next step can depend on. Record new commits, and comments passed over."""
    forge, number = visit.forge, int(case.pull.number or 0)
    found = forge.pull(number)
    if found.url != case.pull.url:
        _check_is_the_same(visit, case.pull)
    if found.state == PullState.MERGED or case.is_given_up or not case.request.waits_for:
        return case, Seen(found)
    tip = fetch_tip(visit.town, visit.rig, visit.settings.forge, case.pull, visit.env)
    if found.state != PullState.OPEN or tip != found.head_commit:
        return case, Seen(found, tip)
    if tip != case.pull.head:
        case = _with_new_head(visit, case, tip)
    comments, handled = forge.comments(number), set(case.pull.handled)
    asking = [c for c in comments if comment_key(c) not in handled and asks_for_something(c)]
    if strange := [comment for comment in asking if not visit.obeys(comment)]:
        case = _passing_over(visit, case, strange)
    asks = [comment for comment in asking if comment not in strange]
    # Gitea never says whether a draft conflicts.
    may_conflict = found.is_draft if found.conflicts is None else found.conflicts
    conflicts = _conflicts(visit, case.pull.base, tip) if may_conflict else []
    return case, Seen(found, tip, forge.checks(tip, number), comments, asks, conflicts)


def with_targets_checks(visit: Visit, case: Case, seen: Seen) -> Seen:
    """These can change with no news of the pull request itself."""
    if not failed_checks(seen):
        return seen
    states = visit.checks_on(visit.target(case.pull.base))
    # A commit that has just landed has no results yet.
    if case.request.onto and any(check.name not in states for check in failed_checks(seen)):
        states = visit.checks_on(case.request.onto) | states
    return replace(seen, on_target=states)


def _check_is_the_same(visit: Visit, pull: PullRequest) -> None:
    """Its repository may have been renamed. In another one, its number is someone else's."""
    ours = visit.forge.find_pull(visit.connection.head(pull.branch))
    if not (ours and ours.number == pull.number):
        raise ForgeError(
            Trouble.MISSING,
            f"{pull.url} is not in {visit.connection.location.repository}",
            "Set forge.repository to where it is, or give it up with `gt mq reject`.",
        )


def _with_new_head(visit: Visit, case: Case, tip: str) -> Case:
    visit.target(case.pull.base)  # They may have merged it in, and its commits are not theirs.
    theirs = {commit.id: commit.subject for commit in others_commits(visit.town, case.pull, tip)}
    with writing(visit.town) as db:
        pull, request = unchanged(db, case)
        pull.head, pull.head_since = tip, time.time()
        accept_commits(db, pull, request, theirs)
    return replace(case, pull=pull, request=request)


def _passing_over(visit: Visit, case: Case, comments: list[Comment]) -> Case:
    authors = one_line(", ".join(dict.fromkeys(comment.author for comment in comments)), 200)
    with writing(visit.town) as db:
        pull, request = unchanged(db, case)
        pull.handled = [*pull.handled, *map(comment_key, comments)]
        reason = f"{authors} commented on {pull.url}, but may not write there or is an unnamed bot"
        record(db, "comment_ignored", reason, task_of(db, request), rig=pull.rig)
    return replace(case, pull=pull)


def _conflicts(visit: Visit, base: str, tip: str) -> list[str]:
    """Ask git too, since a forge may report a conflict while it is still working that out."""
    trial = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
    merged = try_git(visit.town.repo(visit.rig.name), *trial, visit.target(base), tip)
    return list(filter(None, merged.text.split("\0")[1:])) if merged.code == 1 else []
