"""Undoes a task that has merged.

The undoing is a task of its own, so that it can be waited for, reviewed, cancelled and itself
reverted. Git makes its commit, and it starts in the merge queue. `set_status` marks the first task
reverted when this one merges.
"""

from pathlib import Path

from sqlmodel import col, select

from gastown._core.console.text import one_line
from gastown._core.daemon.control import refuse_parked
from gastown._core.errors import Conflict, GtError
from gastown._core.ledger.events import record
from gastown._core.rigs.repo import fetch_target, pin
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables import new_id
from gastown._core.store.tables.polecats import ENDED, Task, TaskStatus
from gastown._core.store.tables.queue import MergeRequest, RequestStatus
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import (
    error_summary,
    fallback_identity,
    git,
    is_ancestor,
    resolve_commit,
    try_git,
)
from gastown._core.town import Town
from polecat._checkout.preflight import remember_checkout
from polecat._checkout.source import checkout_for
from polecat._slinging.sling import transcript_of
from polecat._slinging.start_point import persons_checkout
from polecat._slinging.target import check_target, inherited_target
from polecat._state.order import BEFORE, PAIRS
from polecat._state.requests import pin_name, queue_request, requests_of
from polecat._state.tasks import TASK_PREFIX, set_status
from refinery._queue.batch.messages import public_title
from refinery._queue.environments import keep_environment

_MOST_NAMED = 5
_BY_HAND = "Run `git revert` on a branch, and queue that with `gt mq submit`."
_SCRATCH_IDENTITY = ("-c", "user.name=gt", "-c", "user.email=gt@localhost")


def revert(
    town: Town, task: Task, settings: Settings, *, no_merge: bool
) -> tuple[Task, MergeRequest]:
    """Queue the undoing of a task, and return that. If it is refused, nothing has changed."""
    with reading(town) as db:
        _check_may_revert(db, task)
        rig, requests = db.need(Rig, task.rig), requests_of(db, task.id)
    refuse_parked(rig)
    repo = town.repo(rig.name)
    target = check_target(town, rig, inherited_target(town, rig, task), is_new=False).branch
    tip = fetch_target(town, rig, target, town.caller.env)
    landed = [request for request in requests if request.status == RequestStatus.MERGED]
    before, after = _what_landed(repo, task, landed[-1] if landed else None)
    if target != task.target and not is_ancestor(repo, landed[-1].merge_commit or after, tip):
        raise Conflict(
            f"cannot revert {task.id}: it landed on {task.target}, which is gone, and {target}"
            " does not have that commit",
            _BY_HAND,
        )
    tree = _tree_without(town, task, tip, before, after)
    title = public_title(task.text, 60) or task.id
    changes = f"the changes from {before[:12]} to {after[:12]}"
    undoing = Task(
        id=new_id(TASK_PREFIX),
        rig=rig.name,
        text=f'Revert "{title}"\n\nThis undoes the task {task.id}: {changes}.',
        author=town.caller.author,
        transcript=transcript_of(town.caller),
        agent=task.agent,
        target=target,
        no_merge=no_merge,
        priority=0,
        reverts=task.id,
        checkout=remember_checkout(town, rig, persons_checkout(town, rig)) or task.checkout,
    )
    request = MergeRequest(
        id=new_id("mr"),
        rig=rig.name,
        task_id=undoing.id,
        worker="mayor",
        branch=f"{settings.polecat.branch_prefix}revert-{task.id}-{undoing.id[-4:]}",
        commit=_commit(town, rig, undoing, tree, tip),
        target=target,
        priority=undoing.priority,
        is_revert=True,
    )
    pin(repo, pin_name(request.id), request.commit)
    try:
        with writing(town) as db:
            _check_may_revert(db, db.need(Task, task.id))
            db.add(undoing)
            record(db, "task_queued", f"slung: {one_line(undoing.text, 200)}", undoing)
            set_status(db, undoing, TaskStatus.SUBMITTED, f"{request.id} undoes {task.id}")
            keep_environment(db, request)
            queue_request(db, request, undoing)
    except GtError:
        try_git(repo, "update-ref", "-d", f"refs/gt/{pin_name(request.id)}")
        raise
    return undoing, request


def revert_warnings(town: Town, task: Task) -> list[str]:
    """Say what the person may expect to be undone and is not, or the other way round."""
    warnings = []
    with reading(town) as db:
        for later, _ in db.exec(PAIRS.where(BEFORE.id == task.id)):
            if later.status == TaskStatus.QUEUED:
                warnings.append(
                    f"Warning: {later.id} comes after {task.id}. If it has not started when the"
                    " revert lands, it waits for you."
                )
            elif later.status == TaskStatus.MERGED or later.status not in ENDED:
                warnings.append(
                    f"Warning: {later.id} ({later.status}) came after {task.id}, and may need it."
                )
    if task.asked:
        warnings.append(f"Warning: your own changes that landed with {task.id} are undone too.")
    if task.pushed_commit:
        warnings.append(f"Warning: what its agent pushed itself, {task.pushed_commit[:9]}, stays.")
    return warnings


def _check_may_revert(db: Db, task: Task) -> None:
    undoings = select(Task).where(Task.reverts == task.id).order_by(col(Task.updated_at).desc())
    for undoing in db.exec(undoings):
        if undoing.status == TaskStatus.MERGED and task.status == TaskStatus.REVERTED:
            raise Conflict(
                f"cannot revert {task.id}: it is reverted already",
                f"To bring its work back, run `gt task revert {undoing.id}`.",
            )
        if undoing.status not in ENDED:
            raise Conflict(
                f"cannot revert {task.id} twice: {undoing.id} undoes it, and is {undoing.status}",
                f"Wait for that, or drop it with `gt task cancel {undoing.id}`.",
            )
    if task.status != TaskStatus.MERGED:
        raise Conflict(
            f"cannot revert {task.id}: it is {task.status}, and has not merged",
            "There is nothing to undo."
            if task.status in ENDED
            else f"`gt task cancel {task.id}` keeps it from landing.",
        )


def _what_landed(repo: Path, task: Task, request: MergeRequest | None) -> tuple[str, str]:
    """Return two commits whose difference is the task's change, and no other task's."""
    before = after = None
    if request and request.parent:  # Its own layer, whatever the strategy and the batch.
        before, after = request.parent, request.merge_commit
    elif request and request.onto:  # It passed the gates, and someone else merged it.
        before = try_git(repo, "merge-base", request.onto, request.commit).text
        after = request.commit
    if not (before and after and resolve_commit(repo, after)):
        raise Conflict(
            f"cannot revert {task.id}: the merge queue has no record of which commits are its own",
            _BY_HAND,
        )
    return before, after


def _tree_without(town: Town, task: Task, tip: str, before: str, after: str) -> str:
    """Return the target's files with the change taken out, as `git revert` would leave them."""
    repo = town.repo(task.rig)
    # Two children of `after` make it the base of the merge. `--merge-base` needs git 2.40.
    child = (*_SCRATCH_IDENTITY, "commit-tree", "--no-gpg-sign", "-p", after, "-m", "side")
    sides = [git(repo, *child, f"{commit}^{{tree}}") for commit in (tip, before)]
    merged = try_git(
        repo, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides
    )
    tree, *files = merged.text.rstrip("\0").split("\0")
    if files:
        raise Conflict(
            f"cannot revert {task.id}: {_conflict(town, task, f'{after}..{tip}', files)}",
            "Revert the later work first, or have an agent do it:\n"
            f'  gt sling "Undo {before[:9]}..{after[:9]}, keep later work" --follow {task.id}',
        )
    if not merged.ok:
        raise GtError(f"cannot revert {task.id}: {error_summary(merged)}", "Try `gt doctor`.")
    if tree == git(repo, "rev-parse", f"{tip}^{{tree}}"):
        raise Conflict(
            f"cannot revert {task.id}: its target no longer has its change",
            "There is nothing to undo.",
        )
    return tree


def _conflict(town: Town, task: Task, since: str, files: list[str]) -> str:
    """Name the files, and the latest tasks or other commits that have changed them."""
    named = files[:_MOST_NAMED]
    more = f" and {len(files) - len(named)} more" if files != named else ""
    log = ("log", "--first-parent", "--no-show-signature", f"-{_MOST_NAMED}", "--format=%H %s")
    listing = try_git(town.repo(task.rig), "--literal-pathspecs", *log, since, "--", *named).text
    later = dict(line.split(" ", 1) for line in listing.split("\n") if line)
    landings = select(MergeRequest.merge_commit, MergeRequest.task_id).where(
        col(MergeRequest.merge_commit).in_(later), col(MergeRequest.parent).is_not(None)
    )
    with reading(town) as db:
        tasks = dict(db.exec(landings).all())
    return f"that conflicts with later changes to {', '.join(named)}{more}" + "".join(
        f"\n  {tasks.get(commit) or commit[:10]}  {one_line(subject, 64)}"
        for commit, subject in later.items()
    )


def _commit(town: Town, rig: Rig, undoing: Task, tree: str, tip: str) -> str:
    """Commit in the rig's repository, with the name and the signature of the person's checkout."""
    repo, env = town.repo(rig.name), town.caller.env
    where = checkout_for(rig, undoing.checkout) or repo
    signs = try_git(where, "config", "--type=bool", "commit.gpgSign", env=env).text == "true"
    return git(
        where,
        *("commit-tree", "-S" if signs else "--no-gpg-sign", "-p", tip, tree),
        env=env,
        extra_env=fallback_identity(where) | {"GIT_OBJECT_DIRECTORY": str(repo / "objects")},
        stdin=f"{undoing.text}\n",
    )
