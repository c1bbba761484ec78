"""What an agent is told when it starts."""

from string import Template

from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.system.files import shipped
from gastown._core.town import Town
from polecat._lifecycle.material import material_for
from polecat._sandbox.task_files import task_file
from polecat._state.polecats import repo_of, sandbox_of

# Linux allows 128 kB for one argument.
_LONGEST_TASK, _LONGEST_NOTES = 64_000, 32_000
_SUBFOLDER = "\n- The task was given in the folder `{}`. Start there: paths may be relative to it."
_OWN_STASH = "The stash is yours alone, but only commits are merged."
_SHARED_STASH = "Never use `git stash`: other agents share it."


def notes_for(town: Town, polecat: Polecat, task: Task) -> str:
    return "\n\n".join(
        note
        for note in (*material_for(town, polecat, task), task.note, polecat.launch_note)
        if note
    )


def instructions(town: Town, polecat: Polecat, task: Task, *, short: bool = False) -> str:
    """Return a polecat's prompt. A `short` one fits a command line, and says where the rest is."""
    text, notes = task.text, notes_for(town, polecat, task)
    if short and len(text.encode()) > _LONGEST_TASK:
        text = f"It is long. Read all of {task_file(town, task.id)} before you begin."
    if short and len(notes.encode()) > _LONGEST_NOTES:
        notes = "There is a long note on it. Run `gt hook` and read all of it."
    sandbox, shares_repo = sandbox_of(town, polecat), repo_of(town, polecat) == town.repo(task.rig)
    has_subfolder = task.subfolder and (sandbox / task.subfolder).is_dir()
    return Template(shipped("prompts/polecat.md").read_text()).substitute(
        name=polecat.address,
        branch=polecat.branch,
        sandbox=sandbox,
        subfolder=_SUBFOLDER.format(task.subfolder) if has_subfolder else "",
        stash=_SHARED_STASH if shares_repo else _OWN_STASH,
        notes=f"\nWhat happened so far:\n\n{notes}\n" if notes else "",
        task_id=task.id,
        task=text,
    )
