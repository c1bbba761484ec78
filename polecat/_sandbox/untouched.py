"""Checks that a polecat which ends its task with an answer has no work to merge."""

from gastown._core.errors import Conflict
from gastown._core.store.tables.polecats import Task
from gastown._core.system.git import git
from polecat._salvage.reading.source import Source
from polecat._salvage.state import git_state

_REFUSED = "cannot finish as ANSWERED"
_OR_MERGE = "If the task needs that work, commit it and run `gt done -m SUMMARY` instead."


def check_untouched(source: Source, task: Task, base: str, target: str) -> None:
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
