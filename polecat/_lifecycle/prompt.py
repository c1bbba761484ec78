"""What an agent is told when it starts."""

from string import Template

from gastown._core.console.text import printable
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.system.files import shipped
from gastown._core.town import Town
from polecat._lifecycle.material import material_for
from polecat._sandbox.own_environment import sandbox_repointer
from polecat._sandbox.task_files import task_file
from polecat._state.follow import account_of
from polecat._state.polecats import repo_of, sandbox_of
from polecat._state.remarks import stored_remarks
from polecat._state.story import Kind, divided, in_words
from polecat._state.tasks import followed

# Linux allows 128 kB for one argument.
_LONGEST_TASK, _LONGEST_NOTES = 64_000, 32_000
_SUBFOLDER = "\n- The task was given in the folder `{}`. Start there: paths may be relative to it."
_OWN_STASH = "The stash is yours alone, but only commits are merged."
_SHARED_STASH = "Never use `git stash`: other agents share it."
_TESTS = (
    "It is judged by this command, so run it from the top of\n"
    "  your sandbox before you finish: `{}`"
)
_NO_TESTS = "No test command will judge it, so test it yourself."
_SET_UP = "\n- The set-up has run. Repeat it only if you change the dependencies: `{}`"
_SET_UP_FAILED = "\n- The set-up failed here, as told below. Run it once it can pass: `{}`"
_STANDING = "\nStanding instructions for every task in this project:\n\n{}\n"
_READ_THE_REST = "There is more to know than fits here. Run `gt hook` and read all of it."


def notes_for(town: Town, polecat: Polecat, task: Task, *, short: bool = False) -> str:
    """Tell what has happened so far: what is wrong, then all that was said, then what to do."""
    to_act_on, earlier = divided(task.story)
    with reading(town) as db:
        earlier += stored_remarks(db, polecat)
        before = [account_of(db, each, task) for each in followed(db, task)]
    # The note of the latest handoff is in the launch's own.
    earlier = [
        each
        for each in earlier
        if not (each["kind"] == Kind.HANDOFF and polecat.launch_note.endswith(each["text"]))
    ]
    is_rework = any(each["kind"] == Kind.SENT_BACK for each in to_act_on)
    parts = [
        *material_for(town, polecat, task),
        _section("What is wrong" if is_rework else "Where it stands", in_words(to_act_on)),
        _section("Earlier on this task, oldest first", in_words(earlier)),
        *before,
        _what_to_do(task, is_rework),
        polecat.launch_note,
    ]
    for index in sorted(range(len(parts)), key=lambda index: -len(parts[index])):
        if short and len("".join(parts).encode()) > _LONGEST_NOTES:
            parts[index] = _READ_THE_REST
    return "\n\n".join(dict.fromkeys(part for part in parts if part))


def instructions(town: Town, polecat: Polecat, task: Task, *, short: bool = False) -> str:
    """Return a polecat's prompt. A `short` one fits a command line, and says where the rest is."""
    text, notes = task.text, notes_for(town, polecat, task, short=short)
    if short and len(text.encode()) > _LONGEST_TASK:
        text = f"It is long. Read all of {task_file(town, task.id)} before you begin."
    sandbox, shares_repo = sandbox_of(town, polecat), repo_of(town, polecat) == town.repo(task.rig)
    has_subfolder = task.subfolder and (sandbox / task.subfolder).is_dir()
    settings = last_good_settings(town, task.rig)[0]
    standing = printable(settings.polecat.instructions)
    template = Template(shipped("prompts/polecat.md").read_text().removesuffix("\n"))
    return template.substitute(
        _commands(town, polecat, task, settings),
        name=polecat.address,
        branch=polecat.branch,
        sandbox=sandbox,
        subfolder=_SUBFOLDER.format(task.subfolder) if has_subfolder else "",
        target=task.target,
        slot=polecat.slot,
        stash=_SHARED_STASH if shares_repo else _OWN_STASH,
        standing=_STANDING.format(standing) if standing else "",
        notes=f"\n{notes}\n" if notes else "",
        task_id=task.id,
        task=text,
    )


def _commands(town: Town, polecat: Polecat, task: Task, settings: Settings) -> dict[str, str]:
    """Tell of the tests and the set-up, with no path in them that leads to the checkout."""
    own = sandbox_repointer(town, polecat)
    test, set_up = settings.refinery.test_command, settings.polecat.setup_command
    failed = any(
        each["kind"] == Kind.SET_UP_FAILED and each["at"] >= polecat.created_at
        for each in task.story
    )
    about_set_up = _SET_UP_FAILED if failed else _SET_UP
    return {
        "tests": _TESTS.format(own.command(test)) if test else _NO_TESTS,
        "set_up": about_set_up.format(own.command(set_up, may_copy=True)) if set_up else "",
    }


def _section(heading: str, text: str) -> str:
    return f"{heading}:\n\n{text}" if text else ""


def _what_to_do(task: Task, is_rework: bool) -> str:
    if not (task.salvage_id or task.start_commit):
        return ""
    where = "The earlier work is in your sandbox: see `git status` and `git log`."
    if is_rework:
        return f"{where} Mend what is wrong, commit, and run `gt done` with a summary of all of it."
    return f"{where} Carry on from it."
