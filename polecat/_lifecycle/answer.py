"""A polecat ends its task with an answer, which is allowed only if it has no work to merge."""

from gastown._core.caller import MAYOR, Author, Sender
from gastown._core.console.quoting import title_of
from gastown._core.errors import Conflict
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.rigs.repo import known_target
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import Polecat, Task, TaskStatus
from gastown._core.store.tables.pulls import PullRequest
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import git
from gastown._core.town import Town
from polecat._checkout.ignored import reveal_tracked_folders
from polecat._lifecycle.belongings import source_of
from polecat._lifecycle.launch import git_environment
from polecat._provenance.ungated import report_push
from polecat._salvage.reading.source import Source
from polecat._salvage.state import git_state
from polecat._sandbox.merged_check import how_it_landed
from polecat._state.polecats import sandbox_of
from polecat._state.pulls import pull_of_task, return_unchanged
from polecat._state.story import Kind, entry, tell
from polecat._state.tasks import set_status

_REFUSED = "cannot finish as ANSWERED"
_OR_MERGE = "If the task needs that work, commit it and run `gt done -m SUMMARY` instead."


def check_has_no_work(town: Town, polecat: Polecat) -> None:
    env = git_environment(town, polecat) if town.caller.spawn_id else None
    with reading(town) as db:
        rig = db.need(Rig, polecat.rig)
    # Both put on record what the agent has pushed to the target itself.
    report_push(town, polecat, env)
    if landed := how_it_landed(town, rig, polecat, env):
        raise Conflict(f"{_REFUSED}: {landed}", "Run `gt done -m SUMMARY`.")
    with reading(town) as db:
        task = db.need(Task, polecat.task_id)
        pull = _followed_pull(db, task)
    reveal_tracked_folders(town.repo(rig.name), sandbox_of(town, polecat))
    target = known_target(town, rig, task.target)
    _check_untouched(source_of(town, polecat), task, pull.head if pull else polecat.base, target)


def deliver_answer(db: Db, polecat: Polecat, task: Task) -> None:
    tell(task, entry(Kind.ANSWERED, polecat.name, task.summary))
    if pull := _followed_pull(db, task):
        return_unchanged(db, task, pull, task.summary)
        return
    set_status(db, task, TaskStatus.ANSWERED, f"{polecat.address} answered, and changed nothing")
    send(
        db,
        MAYOR,
        f"Answer to {task.id}: {title_of(task.text)}",
        compose({"Rig": task.rig, "Answer-To": task.id}, f"The agent's answer:\n\n{task.summary}"),
        sender=Sender(polecat.address, Author.AGENT, polecat.id),
        priority=3,
    )


def _followed_pull(db: Db, task: Task) -> PullRequest | None:
    """Return the pull request that the task is reworking. An answer goes to its reviewers."""
    pull = pull_of_task(db, task.id)
    return pull if pull and pull.is_followed else None


def _check_untouched(source: Source, task: Task, base: str, target: str) -> None:
    """Refuse commits and changes. An answer passes no gate, so none may come with it."""
    if task.pushed_commit:
        raise Conflict(
            f"{_REFUSED}: {task.pushed_commit[:9]} was pushed to {task.target} for this task",
            "Run `gt done -m SUMMARY`, or else `gt done --status ESCALATED -m WHY`.",
        )
    state = git_state(source)
    if files := state.uncommitted_files:
        more = f" and {len(files) - 10} more" if len(files) > 10 else ""
        raise Conflict(
            f"{_REFUSED}: there are uncommitted changes in {', '.join(files[:10])}{more}",
            f"Undo those that were only for finding out, and answer again. {_OR_MERGE}",
        )
    # The survey leaves out commits that have been pushed, such as those of an earlier attempt.
    if git(source.sandbox, "rev-list", "-1", "HEAD", f"^{base}", f"^{target}", "--"):
        raise Conflict(
            f"{_REFUSED}: the sandbox has commits that {task.target} lacks",
            "To have them merged, run `gt done -m SUMMARY`. If none is wanted, drop them with"
            f" `git reset --hard {base[:12]}`, and answer again.",
        )
    if not state.clean:
        raise Conflict(
            f"{_REFUSED}: the sandbox has unsaved work ({'; '.join(state.problems)})",
            f"Drop what was only for finding out, and answer again. {_OR_MERGE}",
        )
