"""Decides whether a polecat that reworks a request resumes the conversation that made it."""

from collections.abc import Mapping

from sqlmodel import select

from gastown._core.errors import GtError
from gastown._core.ledger.events import record
from gastown._core.settings.schema import Settings
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.polecats import Nudge, Polecat, Task
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from polecat._agents.interface import Activity, Reading
from polecat._agents.registry import cli_options, find_cli, load_agent
from polecat._lifecycle.nudges import CONFLICT_TOPIC, Status
from polecat._state.polecats import workplace_of
from polecat._state.rework import author_of_rework

_FULLEST = 0.75
"""Of `witness.handoff_percent`. A fuller conversation would be handed off before it got far."""
_UNREADABLE = "its transcript is gone or cannot be read"
NEW_SANDBOX = (
    "Your sandbox has been made again since that work, at the same path, and its branch is new."
    " Only what was committed is in it, and nothing that was started then is still running."
)


def take_over_conversation(
    town: Town, rig: Rig, polecat: Polecat, task: Task, settings: Settings, env: Mapping[str, str]
) -> bool:
    """Return whether its agent is to resume. If this is rework and it is not to, record why."""
    with reading(town) as db:
        earlier = author_of_rework(db, task)
    if earlier is None:
        return False
    try:
        obstacle = _take_over(town, rig, earlier, polecat, settings, env)
    except (GtError, OSError, TypeError) as error:  # The last is from a damaged state file.
        obstacle = f"it cannot be read: {error}"
    if obstacle:
        with writing(town) as db:
            reason = f"the earlier conversation is not resumed, since {obstacle}"
            record(db, "starts_afresh", reason, polecat)
    return not obstacle


def _take_over(
    town: Town,
    rig: Rig,
    earlier: Polecat,
    polecat: Polecat,
    settings: Settings,
    env: Mapping[str, str],
) -> str | None:
    """Take the conversation over, or return what stands in the way."""
    from polecat._agents.clis.inherit import inherit
    from polecat._agents.protocol.agent import ProtocolAgent

    if earlier.agent != polecat.agent:
        return f"it was with {earlier.agent}"
    if earlier.name != polecat.name:
        # Gemini CLI would not find it, and its paths could lead any agent into another's sandbox.
        return f"it was in the sandbox of {earlier.name}"
    if _was_name_reused(town, earlier):
        # Codex's conversations are told apart by their folder, so the other's could be resumed.
        return f"another polecat has been named {earlier.name} meanwhile"
    if not cli_options(polecat.agent, settings):
        return f"{polecat.agent} is a plain command now"
    before, place = workplace_of(town, rig, earlier), workplace_of(town, rig, polecat)
    agent = load_agent(polecat.agent, settings)
    last = agent.read(before, None, "")
    if last.activity == Activity.UNKNOWN:
        return _UNREADABLE
    if obstacle := _too_full(last, settings.witness.handoff_percent):
        return obstacle
    if isinstance(agent, ProtocolAgent):
        return None if agent.inherit(before, place) else _UNREADABLE
    if last.unread and not last.hears_mid_turn and _has_refused_nudges(town, earlier):
        # Such a CLI keeps a queue of its own, and would now deliver what gt has given up.
        return "it holds a message that is out of date"
    adapter = find_cli(polecat.agent, settings)
    return None if adapter and inherit(adapter[0], before, place, env) else _UNREADABLE


def _too_full(last: Reading, handoff_percent: int) -> str | None:
    used = 100 * (last.context_used or 0)
    is_full = used >= _FULLEST * (handoff_percent or 100)
    return f"its context is {used:.0f}% full" if is_full else None


def _was_name_reused(town: Town, earlier: Polecat) -> bool:
    later = select(Polecat.id).where(
        Polecat.rig == earlier.rig,
        Polecat.name == earlier.name,
        Polecat.created_at > earlier.created_at,
        Polecat.launches > 0,
    )
    with reading(town) as db:
        return db.exec(later).first() is not None


def _has_refused_nudges(town: Town, polecat: Polecat) -> bool:
    """Word of a conflict does not count, since that still holds when the work comes back."""
    refused = select(Nudge.id).where(
        Nudge.spawn_id == polecat.id, Nudge.status == Status.REFUSED, Nudge.topic != CONFLICT_TOPIC
    )
    with reading(town) as db:
        return db.exec(refused).first() is not None
