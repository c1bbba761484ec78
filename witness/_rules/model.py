"""What the Witness sees, remembers and concludes about one polecat.

Times in a `WatchState`, and `now`, are on the polecat's own clock, which runs only while it is
watched. Times in an `Observation` are wall times, to be compared with its `wall`.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from gastown._core.settings.schema import Settings
from gastown._core.store.tables.polecats import Phase
from polecat._agents.interface import Reading


class State(StrEnum):
    SPAWNING = "spawning"
    WORKING = "working"
    WAITING = "waiting"
    STALLED = "stalled"
    UNRESPONSIVE = "unresponsive"
    DEAD = "dead"
    ZOMBIE = "zombie"
    COMPLETED = "completed"
    UNKNOWN = "unknown"


STALE = (State.STALLED, State.UNRESPONSIVE, State.DEAD, State.ZOMBIE)


class Action(StrEnum):
    NONE = "none"
    NUDGE = "nudge"
    REMIND = "remind"
    """Remind it to run `gt done`, or to carry on after API errors."""
    WAKE = "wake"
    """Tell it to carry on after a usage limit."""
    RELAUNCH = "relaunch"
    """Launch it again after a usage limit that shows as a menu, which a nudge must not answer."""
    FALL_BACK = "fall_back"
    """Pass its task to another agent, in the same sandbox."""
    ASK_HANDOFF = "ask_handoff"
    BRIEF = "brief"
    """Give it its task again, after the person has emptied its conversation."""
    ASK_PAUSE = "ask_pause"
    STOP = "stop"
    """End an agent that goes on past its token budget, and plan its resumption."""
    CARRY_ON = "carry_on"
    """Tell it that its token budget has been raised."""
    ESCALATE = "escalate"
    END_AGENT = "end_agent"
    RESTART = "restart"
    RESUME = "resume"
    LAUNCH = "launch"
    """Carry out a launch that another process recorded."""
    ROLL_BACK = "roll_back"
    NUKE = "nuke"


@dataclass(frozen=True)
class Policy:
    """The settings that an assessment depends on, under their names in the settings file."""

    patrol_interval: float
    stall_threshold: float
    nudge_timeout: float
    max_nudges: int
    zombie_threshold: float
    busy_ceiling: float
    wakeup_ceiling: float
    max_restarts: int
    max_reminders: int
    handoff_percent: int
    limit_ceiling: float
    memory_ceiling: int
    token_budget: int

    @classmethod
    def of(cls, settings: Settings) -> "Policy":
        values = vars(settings.witness) | vars(settings.polecat)
        return cls(**{name: values[name] for name in cls.__dataclass_fields__})


class Screen(NamedTuple):
    text: str = ""
    history: int = 0
    """Rows that have scrolled off the top."""
    full: bool = False
    """The cursor is on the last row, so a new line scrolls it."""
    width: int = 80


_BLANK, _NO_READING = Screen(), Reading()


@dataclass(slots=True)
class Observation:
    """What one patrol sees of one polecat."""

    wall: float
    phase: str = Phase.RUNNING
    attended: bool = False
    """Another process is spawning, launching or removing it."""
    pending: str | None = None
    launch: int = 1
    launched_at: float | None = None
    restarts: int = 0
    removal_failures: int = 0
    exit: str | None = None
    held: bool = False
    frozen: bool = False
    waiting_for: str = ""
    slot: int = 0
    agent: str = ""

    failed_probe: str = ""
    alive: bool = True
    ended: str = ""
    """How the agent ended, where its pane still says so."""
    ended_at: float | None = None
    lost_server: str = ""
    """The tmux server that it ran in, if that is gone."""
    lingers: bool = False
    """A launch is planned, and the agent of the one before is still running."""
    owes_tokens: bool = False
    """Its agent is running, and would not report its tokens if it were ended now."""
    untried_conversation: bool = False
    """It resumed an earlier polecat's conversation, and the model has not replied since."""
    untried_fallback: bool = False
    """Its agent is a fallback that has ended or is held up, with no reply from its model yet."""
    next_agent: str = ""
    next_agent_at: float = 0.0
    """Which other agent could take over first, and when. Checked only if this one cannot go on."""
    limit_is_on_record: bool = True

    screen: Screen = _BLANK
    first_screen: str | None = None
    last_output: float = 0.0
    last_key: float | None = None
    commit: str = ""
    commit_at: float | None = None
    files_at: float | None = None
    """When the sandbox's files last changed: 0 if they never did, None if it was not checked."""
    contents: str = ""
    """A hash of what those files hold, if they were checked."""
    written_at: float = 0.0
    """The latest change to a file there, ignored or not, that one of `pids` has open."""
    nudge_waits: bool = False
    """A nudge could not be sent yet. Like the files, this is checked only near a stall."""
    pids: Collection[int] = ()
    cpu_seconds: float = 0.0
    runnable: bool = False
    memory: int | None = None
    reading: Reading = _NO_READING
    task_tokens: int = 0


@dataclass
class WatchState:
    """What the Witness remembers about a polecat from one patrol to the next.

    It is stored as JSON, so give new fields defaults and rename none. Copy it before changing it.
    """

    clock: float = 0.0
    launch: int = 0

    progress_at: float = 0.0
    progress: str = "its start"
    work_at: float = 0.0
    """The last progress that was more than output, CPU or a running tool."""
    screen: str | None = None
    history: int = 0
    commit: str = ""
    files_at: float = 0.0
    skew: float = 0.0
    """The smallest value of wall time minus `clock` since the files were last checked."""
    last_key: float | None = None
    key_at: float = 0.0
    """`last_key`, on this clock."""
    steps: int = 0
    tool_calls: int = 0
    cpu_seconds: float | None = None
    cpu_at: float = 0.0
    runnable: bool = False
    streamed: int | None = None
    sleeps: bool = False
    """Since its last work, it has waited for a wake-up that it scheduled."""

    circle: str = ""
    """What it has been seen to repeat since its last work."""
    circle_error: str = ""
    polling: bool = False
    contents: tuple[str, ...] = ()
    """What its files held when they were last found changed, the latest last."""
    new_contents_at: float | None = None
    """When they got new contents, if that has yet to count as work."""
    returns: int = 0
    """How often they have gone back to earlier contents since it last did other work."""
    watches_files: bool = False
    """Its latest work is known only from its files."""

    nudges: int = 0
    nudged_at: float | None = None
    escalated_at: float | None = None
    revivals: int = 0
    """Stalls in a row that ended with no commit and no changed file."""
    reminders: int = 0
    reminded_steps: int | None = None
    limit_at: float | None = None
    limit_occasion: str = ""
    """Changes when it meets a limit anew, so that an old error is not recorded again."""
    limit_until: float = 0.0
    """The wall time until which that limit keeps polecats off its agent."""
    woken_at: float | None = None
    asked_handoff: bool = False
    reminded_in_background: bool = False
    asks: bool = False
    """Its question has been passed on to the person."""
    briefed: int = 0
    asked_pause: bool = False
    paused_at: float = 0.0
    paused_calls: int = 0
    """The clock and the count of tool calls when it was asked to pause."""
    tokens: int = 0
    last_turn_at: float | None = None
    """Since when its end has been put off, for its agent to report its tokens."""
    died_at: float | None = None
    died_alone: bool = False
    """The agent ended while tmux was still running."""
    resumes: int = 0
    unknown_for: float = 0.0
    removal_tried_at: float | None = None


class AlertCause(NamedTuple):
    """A problem that the Mayor is alerted to once, for as long as it lasts."""

    kind: str
    text: str
    shared: str = ""
    """Polecats with the same kind of cause and the same value here share one alert."""
    occasion: str = ""
    """When this changes, the Mayor is alerted again."""


@dataclass
class Assessment:
    """A polecat's state, the reason for it, and what to do about it."""

    state: State
    reason: str
    record: WatchState
    """The record with this observation in it. `after` adds the action."""
    action: Action = Action.NONE
    next_action: Action = Action.NONE
    next_in: float | None = None
    """Seconds until `next_action` if nothing changes."""
    recheck_in: float | None = None
    """Look again this soon, though no patrol is due."""
    concern: AlertCause | None = None
    needs_files: bool = False
    """The cheap signals do not settle it. Check its files and assess it again."""
    finding: str = ""
    """What the action's message tells the agent that the Witness saw."""

    def acting_at(self, due: float, action: Action) -> "Assessment":
        """Return a copy that takes `action` now if `due` has come, or else names it as the next."""
        wait = due - self.record.clock
        if wait <= 0:
            return replace(self, action=action)
        return replace(self, next_action=action, next_in=wait, recheck_in=wait)
