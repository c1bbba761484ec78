"""What the Witness says to an agent."""

from gastown._core.store.session import reading
from gastown._core.store.tables.polecats import Polecat, Task
from gastown._core.town import Town
from polecat._agents.clis.hooks import HANDOFF_REQUEST
from polecat._lifecycle.prompt import instructions
from witness._rules.model import Action, Assessment

_ESCALATE = 'If you need a person, run `gt escalate "what you need"`.'
MESSAGES = {
    Action.NUDGE: "Are you stuck? Check your current task and report status.",
    Action.REMIND: "Your task is still open. If it is finished, commit and run `gt done` with a "
    "summary. If it needs no change, run `gt done --status ANSWERED -m 'ANSWER'`. "
    f"{_ESCALATE} Otherwise carry on: `gt prime` prints your task.",
    Action.WAKE: "The usage limit should have reset. Carry on: `gt prime` prints your task.",
    Action.ASK_HANDOFF: HANDOFF_REQUEST,
    Action.ASK_PAUSE: "This task has spent its token budget. Commit what you have and wait.",
    Action.CARRY_ON: "The token budget has been raised. Carry on: `gt prime` prints your task.",
    Action.BRIEF: "Your conversation was cleared. `git log` and `git status` show your work.",
}
AFTER_STOP = (
    "You were stopped, since this task had spent its token budget. The budget has been raised, so "
    "disregard any request to wait for that, and carry on."
)


def message_for(town: Town, polecat: Polecat, verdict: Assessment) -> str:
    """Call it outside a transaction, since making a brief may run git."""
    text = MESSAGES[verdict.action]
    if verdict.action == Action.BRIEF:
        with reading(town) as db:
            task = db.need(Task, polecat.task_id)
        brief = instructions(town, polecat, task, short=True)
        return f"{text} {brief.removeprefix('[gt] ')}"
    if verdict.finding and verdict.action == Action.NUDGE:
        seen = f"What the supervisor sees: {verdict.finding}."
        return f"Are you stuck? {seen} If that leads nowhere, try another way. {_ESCALATE}"
    return f"{text} Note that {verdict.finding}." if verdict.finding else text
