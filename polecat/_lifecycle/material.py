"""What comes with a task: its context, its attachments and the answers that it waited for."""

from gastown._core.console.text import printable
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Polecat, Task, TaskStatus
from gastown._core.town import ATTACHMENTS_FOLDER, Town
from polecat._sandbox.attachments import missing_attachments
from polecat._state.order import tasks_before
from polecat._state.polecats import sandbox_of

_LONGEST_QUESTION = 2000
_CONTEXT = (
    "This task is one of a list, and others do the rest. The headings and text above it in that"
    " list hold for it too:\n\n{}"
)
_ATTACHED = (
    "These files are attached to the task. Read them first. Git ignores their folder and it is"
    " thrown away, so copy out whatever belongs in the project.\n\n{}"
)
_ANSWERED = "This task waited for {}, which asked:\n\n{}\n\nAnother agent answered:\n\n{}"


def material_for(town: Town, polecat: Polecat, task: Task) -> list[str]:
    """Return a passage for each of them that the task has."""
    passages = [_CONTEXT.format(task.context)] if task.context else []
    if task.attachments:
        folder = sandbox_of(town, polecat) / ATTACHMENTS_FOLDER
        missing = missing_attachments(town, task)
        lines = [
            f"- {name} (no longer kept)" if name in missing else f"- {folder / name}"
            for name in task.attachments
        ]
        passages.append(_ATTACHED.format("\n".join(lines)))
    with reading(town) as db:
        passages += [
            _ANSWERED.format(before.id, before.text[:_LONGEST_QUESTION], printable(before.summary))
            for before in tasks_before(db, task)
            if before.status == TaskStatus.ANSWERED and before.id != task.follows
        ]
    return passages
