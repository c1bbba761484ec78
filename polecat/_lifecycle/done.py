"""A polecat says that it has finished."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from gastown._core.caller import Sender
from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import Conflict
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.rigs.lfs import send_objects
from gastown._core.rigs.private_repo import bring_in
from gastown._core.rigs.repo import known_target, pin
from gastown._core.settings.load import last_good_settings
from gastown._core.store.session import Db, reading, writing
from gastown._core.store.tables import new_id
from gastown._core.store.tables.polecats import Phase, Polecat, Task, TaskStatus
from gastown._core.store.tables.queue import Bypass, MergeRequest
from gastown._core.store.tables.rigs import Rig
from gastown._core.store.wake import PATROL_NOW, wake
from gastown._core.system.git import git, is_ancestor, uncommitted_files
from gastown._core.system.mounts import Mounted, mounts_in
from gastown._core.town import Town
from polecat._checkout.ignored import reveal_tracked_folders
from polecat._checkout.unfiltered import check_filtered
from polecat._checkout.worktree import likeness_for
from polecat._guard.gitlinks import Unreachable, unfetchable_gitlinks
from polecat._guard.scan import explain, guard_commits
from polecat._guard.scanner import ScannerBroken, scan_commits
from polecat._lifecycle.answer import check_has_no_work, deliver_answer
from polecat._lifecycle.launch import git_environment
from polecat._provenance.borrowed import borrowed_commits
from polecat._provenance.folded import folded_in
from polecat._provenance.foreign import sort_commits
from polecat._sandbox.merged_check import how_it_landed
from polecat._sandbox.pushing import Env, push_branch, run_pre_push
from polecat._sandbox.task_files import task_environment
from polecat._state.polecats import repo_of, reread, sandbox_of, set_phase
from polecat._state.pulls import pull_of_task
from polecat._state.requests import pin_name, queue_request, request_from
from polecat._state.story import Kind, entry, tell
from polecat._state.tasks import set_aside, set_status

_HALF_DONE = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Exit(StrEnum):
    COMPLETED = "COMPLETED"
    ANSWERED = "ANSWERED"
    ESCALATED = "ESCALATED"
    DEFERRED = "DEFERRED"


def finish(town: Town, polecat: Polecat, status: Exit, note: str = "") -> MergeRequest | None:
    """Push the work, queue a merge request, and only then mark the polecat completed.

    The caller holds the polecat's lock. `note` is the agent's summary, or its answer. Returns the
    request, if there was anything to merge.
    """
    polecat = reread(town, polecat)
    if polecat.phase == Phase.COMPLETED:
        return _finished_before(town, polecat, status)
    _check_running(polecat)
    if status == Exit.ANSWERED:
        check_has_no_work(town, polecat)
    request, landed = _hand_in(town, polecat) if status == Exit.COMPLETED else (None, None)
    with writing(town) as db:
        polecat = db.need(Polecat, polecat.id)
        _check_running(polecat)
        task = db.need(Task, polecat.task_id)
        task.summary = note
        if status == Exit.COMPLETED:
            tell(task, entry(Kind.HANDED_IN, polecat.name, note))
        if request:
            request.summary = note
            request.bypass = Bypass.PUSHED if task.pushed_commit else None
            request.target = task.target  # `gt rig set` may have changed it during the push.
            request.priority = task.priority
            queue_request(db, request, polecat)
            set_status(db, task, TaskStatus.SUBMITTED, f"{polecat.address} queued {request.id}")
        elif landed:
            set_status(db, task, TaskStatus.MERGED, landed)
        elif status == Exit.ANSWERED:
            deliver_answer(db, polecat, task)
        mark_completed(db, polecat, status, note)
        fields = {"Exit": status, "Issue": task.id, "MR": request and request.id}
        send(
            db,
            f"{polecat.rig}/witness",
            f"POLECAT_DONE {polecat.name}",
            compose({**fields, "Branch": polecat.branch}, note),
            sender=Sender(polecat.address, town.caller.author, polecat.id),
        )
    # An ordinary wake-up may wait a second while the Witness is busy with another polecat.
    wake(town, f"{polecat.rig}/witness", PATROL_NOW)
    return request


def mark_completed(db: Db, polecat: Polecat, status: Exit, note: str = "") -> None:
    """Mark a polecat completed. A task that was not submitted is blocked until it is retried."""
    task = db.need(Task, polecat.task_id)
    if task.status == TaskStatus.RUNNING:
        # Only `gt done` checks a success. This one is claimed by a mail that was written by hand.
        claims = {Exit.COMPLETED: "with no merge request", Exit.ANSWERED: "without `gt done`"}
        how = claims.get(status, f"as {status}")
        why = f"{polecat.address} finished {how}" + (f": {note}" if note else "")
        set_aside(db, task, TaskStatus.BLOCKED, why)
        status = Exit.DEFERRED if status in claims else status
    polecat.exit, polecat.pending = status, None
    set_phase(db, polecat, Phase.COMPLETED, f"it finished as {status}")


def is_pushed_after_the_gates(db: Db, polecat: Polecat) -> bool:
    """Whether the push is left to the Refinery. On a forge it would be seen, and would start CI."""
    mode = last_good_settings(db.town, polecat.rig)[0].refinery.effective_mode
    is_for_a_forge = mode == "pr" and not db.need(Rig, polecat.rig).local
    return is_for_a_forge or pull_of_task(db, polecat.task_id) is not None


def _check_running(polecat: Polecat) -> None:
    if polecat.phase != Phase.RUNNING:
        raise Conflict(f"cannot finish: {polecat.address} is {polecat.phase}", "Stop working.")


def _finished_before(town: Town, polecat: Polecat, status: Exit) -> MergeRequest | None:
    """Answer a repeated `gt done` as the first was answered, or refuse if something has changed."""
    if polecat.exit != status and (
        status == Exit.COMPLETED or Exit.ANSWERED in (status, polecat.exit)
    ):
        succeeded = polecat.exit in (Exit.COMPLETED, Exit.ANSWERED)
        retry = f"`gt task retry {polecat.task_id}` carries on from it."
        raise Conflict(
            f"cannot finish again: {polecat.address} has finished as {polecat.exit}",
            "Stop working." if succeeded else f"Its work will be salvaged, and {retry}",
        )
    with reading(town) as db:
        request = request_from(db, polecat)
    queued = request and (request.submitted_commit or request.commit)
    if request and queued != git(sandbox_of(town, polecat), "rev-parse", "HEAD"):
        raise Conflict(
            f"cannot finish again: {request.id} was queued before the latest commit",
            "That commit will be kept in a salvage, and the Mayor will be told.",
        )
    return request


def _hand_in(town: Town, polecat: Polecat) -> tuple[MergeRequest | None, str | None]:
    """Check and push the commits. Return a request for them, or else how they have landed."""
    with reading(town) as db:
        rig, task = db.need(Rig, polecat.rig), db.need(Task, polecat.task_id)
        gates_first = is_pushed_after_the_gates(db, polecat)
    sandbox = sandbox_of(town, polecat)
    reveal_tracked_folders(town.repo(rig.name), sandbox)
    _check_committed(sandbox)
    # Gemini CLI switches git's credentials off for the commands that it runs.
    env = git_environment(town, polecat) if town.caller.spawn_id else None
    if landed := how_it_landed(town, rig, polecat, env):
        return None, landed
    head, target = git(sandbox, "rev-parse", "HEAD"), known_target(town, rig, task.target)
    repo = town.repo(rig.name)
    bring_in(repo, repo_of(town, polecat), head, env)
    if head == polecat.base or is_ancestor(repo, head, target):
        raise Conflict(
            "cannot finish: there are no commits to merge",
            "Commit your work first. If the task is a question, or nothing needs changing, run"
            " `gt done --status ANSWERED -m 'ANSWER'`.",
        )
    if folded := folded_in(sandbox, polecat, task, head, target):
        raise Conflict("cannot finish: nothing was pushed", folded)
    request = MergeRequest(
        id=new_id("mr"),
        rig=rig.name,
        task_id=polecat.task_id,
        worker=polecat.name,
        branch=polecat.branch,
        commit=head,
        target=task.target,
    )
    request.borrowed = borrowed_commits(town, polecat, request, target)
    commits = sort_commits(town, request, target)
    # With others' commits in it, the agent is not to mend anything: the Refinery sorts them out
    # first. Nor may a push bring back what the person has purged.
    refusal = _refusal(town, rig, task, sandbox, target, head, env)
    if refusal and not commits.foreign:
        raise Conflict("cannot finish: nothing was pushed", refusal)
    if not refusal:
        hooks_env = env and without_tokens(env, last_good_settings(town, rig.name)[0])
        run_pre_push(repo, rig, sandbox, head, polecat.branch, hooks_env)
    if not (refusal or commits.has_dropped or gates_first):
        send_objects(repo, rig, target, head, env)
        push_branch(repo, rig, head, polecat, env)
    pin(repo, pin_name(request.id), head)
    return request, None


def _refusal(
    town: Town, rig: Rig, task: Task, sandbox: Path, target: str, head: str, env: Env
) -> str:
    """Return what must be mended before the commits are pushed, or "" if nothing."""
    settings, slung = last_good_settings(town, rig.name)[0], task_environment(town, task.id)
    like = likeness_for(town, rig, settings, slung, task.checkout)
    if unfiltered := check_filtered(like, target, head, sandbox):
        return unfiltered
    repo, limits = town.repo(rig.name), settings.refinery
    violations = guard_commits(
        repo, target, head, allow=limits.guard_allow, max_file_size=limits.max_file_size
    )
    with suppress(ScannerBroken):  # Only the person can mend it, and the queue will tell them.
        violations = violations or scan_commits(repo, target, head, limits, slung)
    if violations:
        return explain(violations, target)
    with suppress(Unreachable):  # The Refinery asks again, and can wait.
        return "\n".join(unfetchable_gitlinks(town, rig, target, head, env).values())
    return ""


def _check_committed(sandbox: Path) -> None:
    if files := uncommitted_files(sandbox):
        more = f" and {len(files) - 10} more" if len(files) > 10 else ""
        raise Conflict(
            f"cannot finish: there are uncommitted changes in {', '.join(files[:10])}{more}",
            _advice_on(sandbox, files),
        )
    admin = Path(git(sandbox, "rev-parse", "--absolute-git-dir"))
    if (admin / "BISECT_LOG").exists():
        raise Conflict("cannot finish: a bisect is half done", "Run `git bisect reset` first.")
    for marker, operation in _HALF_DONE.items():
        if (admin / marker).exists():
            raise Conflict(
                f"cannot finish: a {operation} is half done",
                f"Run `git {operation} --continue` or `--abort`, then `gt done` again.",
            )


def _advice_on(sandbox: Path, uncommitted: list[str]) -> str:
    """Say what to do with uncommitted files. An agent must not be told to delete mounted data."""
    root = sandbox.resolve()
    mounts = [
        mount
        for mount in mounts_in(sandbox)
        if mount != root and any((root / file).is_relative_to(mount) for file in uncommitted)
    ]
    if not mounts:
        return "Commit them, or remove those that do not belong, then run `gt done` again."
    mounted = Mounted(sandbox, mounts)
    return (
        f"Do not delete or commit them all: {mounted.cause}. Have git ignore that, or unmount it "
        f"with `{mounted.command}`. Then run `gt done` again."
    )
