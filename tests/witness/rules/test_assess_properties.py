"""Random lives of one polecat, judged by what truly happened and not by the Witness's record."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache

from gastown._core.settings.schema import Settings
from polecat._agents.interface import Activity, Reading
from witness._patrol.load import dump_watch_state, parse_watch_state
from witness._rules.assess import after, assess
from witness._rules.model import Action, Observation, Policy, Screen, State, WatchState

SEEDS = range(120)
DEFAULTS = Policy.of(Settings())
HOUR = 3600.0
LADDER = (Action.NUDGE, Action.ESCALATE, Action.NUKE)
LAUNCHES = (Action.RESTART, Action.RESUME, Action.RELAUNCH)

WORK = ("commits", "edits", "steps")
BUSY = ("prints", "burns", "runs a tool")
STUCK = ("is silent", "spins", "thinks", "is idle")
WAITS = ("shows a dialog", "awaits help", "is at a limit")
ENDS = ("exits", "loses tmux")
PERSON = ("holds", "has a draft", "types")
BLIND = ("probe fails", "frozen")
ACTIVITIES = {
    "steps": Activity.THINKING,
    "thinks": Activity.THINKING,
    "runs a tool": Activity.TOOL,
    "is idle": Activity.IDLE,
    "shows a dialog": Activity.DIALOG,
    "is at a limit": Activity.LIMIT,
}


@dataclass(frozen=True)
class Look:
    """One patrol. Times are seconds for which the polecat was truly watched."""

    at: float
    doing: str
    besides: str
    alive: bool
    state: State
    action: Action
    since: dict[str, float]
    """When each thing last happened."""

    def quiet_for(self, *things):
        return self.at - max(self.since.get(thing, float("-inf")) for thing in things)


@dataclass
class Life:
    seed: int
    looks: list[Look] = field(default_factory=list)
    since: dict[str, float] = field(default_factory=lambda: {"launch": 0.0})
    at: float = 0.0
    record: WatchState = field(default_factory=WatchState)
    seen: Observation = field(default_factory=lambda: Observation(1e9, launched_at=1e9, commit="a"))
    files_at: float = 0.0
    lines: tuple[str, ...] = ()

    def __post_init__(self):
        self.random = random.Random(self.seed)
        pick = self.random.choice
        self.policy = replace(
            DEFAULTS,
            stall_threshold=pick([400.0, 900.0]),
            nudge_timeout=pick([60.0, 300.0, 700.0]),
            max_nudges=pick([0, 1, 2, 2, 3]),
            busy_ceiling=pick([100.0, 1500.0, HOUR]),
            zombie_threshold=pick([200.0, 1800.0]),
            max_restarts=pick([0, 2]),
            limit_ceiling=pick([200.0, 500.0, 6 * HOUR]),
        )
        self.look(0, "is silent")

    @property
    def removed(self):
        return self.looks[-1].action == Action.NUKE

    def wander(self, spells):
        pick = self.random.choice
        for _ in range(spells):
            doing = pick(pick([WORK, WORK, BUSY, STUCK, STUCK, WAITS, WAITS, ENDS]))
            besides = pick(pick([[""], [""], [""], PERSON, BLIND]))
            for _ in range(1 if doing in ENDS else self.random.randint(1, 7)):
                if not self.removed:
                    unwatched = pick([0] * 8 + [HOUR, -HOUR, 10 * HOUR])
                    watched = pick([0, 2, 60, 300, 300, 300])
                    self.look(watched, doing, besides, 0 if besides in BLIND else unwatched)
        return self

    def look(self, watched, doing, besides="", unwatched=0):
        """Time passes, the polecat does something, the lid may close or the clock step."""
        blind = besides in BLIND
        self.seen = replace(self.seen, wall=self.seen.wall + watched)
        # Only work and death leave a trace for a later look to find.
        traceable = self.seen.alive and (not blind or doing in (*WORK, *ENDS))
        if self.seen.alive:
            self._do(doing, watched)
        if besides == "types":
            self.seen = replace(self.seen, last_key=self.seen.wall)
        # Once the wall clock has jumped, all that can be known is that it was since the last look.
        before, self.at = self.at, self.at + (0 if blind else watched)
        for thing in (doing, besides) if traceable else (besides,):
            self.since[thing] = before if unwatched else self.at
        self.seen = replace(self.seen, wall=self.seen.wall + unwatched)
        verdict = self._assess(watched, doing, besides)
        look = (doing, besides, self.seen.alive, verdict.state, verdict.action, dict(self.since))
        self.looks.append(Look(self.at, *look))
        self._act(verdict.action)

    def _do(self, doing, watched):
        seen, count = self.seen, len(self.looks)
        steps = seen.reading.steps + (doing == "steps")
        activity = ACTIVITIES.get(doing, Activity.UNKNOWN)
        last_step = seen.wall if doing == "steps" else seen.reading.last_step_at
        reading = Reading(
            activity, steps=steps, tool_calls=steps, last_step_at=last_step, needs_restart=count % 2
        )
        self.lines += (f"step {count}",) * (doing == "prints")
        self.files_at = seen.wall if doing == "edits" else self.files_at
        spinner = f"{'|/-'[count % 3]} Thinking ({count}s)"
        changes = {
            "commits": {"commit": str(count), "commit_at": seen.wall},
            "burns": {"cpu_seconds": seen.cpu_seconds + watched},
            "exits": {"alive": False, "ended": "exit status 1", "ended_at": seen.wall},
            "loses tmux": {"alive": False, "lost_server": str(count)},
        }.get(doing, {})
        if doing in ("prints", "spins") or not count:
            text = "\n".join([*self.lines[-20:], spinner])
            changes = {"screen": Screen(text), "last_output": seen.wall}
        self.seen = replace(seen, reading=reading, **changes)

    def _assess(self, watched, doing, besides):
        seen = replace(
            self.seen,
            reading=replace(self.seen.reading, draft=besides == "has a draft"),
            waiting_for="an answer" if doing == "awaits help" else "",
            held=besides == "holds",
            frozen=besides == "frozen",
            failed_probe="tmux gave no answer" if besides == "probe fails" else "",
        )
        now = self.record.clock + watched
        verdict = assess(seen, self.record, self.policy, now)
        if verdict.needs_files:
            verdict = assess(replace(seen, files_at=self.files_at), self.record, self.policy, now)
        # The Witness may be replaced between any two patrols.
        stored = dump_watch_state(after(verdict.action, verdict.record))
        self.record = parse_watch_state(stored)
        return verdict

    def _act(self, action):
        seen = self.seen
        if action in (Action.NUDGE, Action.REMIND, Action.WAKE):
            self.lines += (f"[gt] Message {len(self.looks)}",)
        elif action in LAUNCHES:
            self.since["launch"] = self.at
            self.since.pop("types", None)
            self.seen = replace(
                seen,
                alive=True,
                ended="",
                ended_at=None,
                lost_server="",
                last_key=None,
                launch=seen.launch + 1,
                launched_at=seen.wall,
                first_screen=seen.screen.text,
                restarts=seen.restarts + (action == Action.RESTART),
            )


@cache
def lives():
    return [Life(seed).wander(14) for seed in SEEDS]


def every_look(*actions):
    """With the life that it belongs to. Fails rather than let a promise hold for want of cases."""
    found = [(life, look) for life in lives() for look in life.looks]
    found = [(life, look) for life, look in found if not actions or look.action in actions]
    assert len(found) > 20
    return found


def test_the_lives_reach_every_state_and_remedy():
    assert {look.state for _, look in every_look()} == set(State) - {"spawning", "completed"}
    taken = Counter(look.action for _, look in every_look())
    assert min(taken[action] for action in (*LADDER, *LAUNCHES, Action.REMIND, Action.WAKE)) > 5


def test_nothing_is_done_blindly_or_over_a_persons_head():
    for life, look in every_look():
        if look.besides in (*BLIND, "holds"):
            assert look.action == Action.NONE, (life.seed, look)
        elif look.alive and look.besides in PERSON:
            # The word that a limit has ended is only stored, until the keyboard is free.
            assert look.action in (Action.NONE, Action.WAKE), (life.seed, look)


def test_an_agent_that_waits_is_never_taken_for_stalled():
    for life, look in every_look(*LADDER, Action.REMIND):
        assert not (look.alive and look.doing in WAITS), (life.seed, look)


def test_work_holds_off_a_stall_whatever_the_wall_clock_does():
    for life, look in every_look(*LADDER):
        if look.alive:
            quiet = look.quiet_for("launch", "holds", *WORK)
            assert quiet >= life.policy.stall_threshold, (life.seed, look)


def test_a_running_tool_holds_off_a_stall_until_the_ceiling():
    for life, look in every_look(*LADDER):
        if look.alive and look.quiet_for("runs a tool") < life.policy.stall_threshold:
            quiet = look.quiet_for("launch", "holds", *WORK)
            assert quiet >= life.policy.busy_ceiling, (life.seed, look)


def test_a_person_keeps_their_time_to_think_whatever_the_wall_clock_does():
    for life, look in every_look(*LADDER, Action.REMIND):
        if look.alive:
            assert look.quiet_for("types") >= life.policy.stall_threshold, (life.seed, look)


def test_a_live_agent_is_removed_only_after_its_nudges_and_an_earlier_escalation():
    for life, nuke in every_look(Action.NUKE):
        if not nuke.alive:
            continue
        ladder = [look for look in life.looks if look.action in LADDER]
        escalation, nudges = ladder[-2], [look for look in ladder if look.action == Action.NUDGE]
        assert escalation.action == Action.ESCALATE and escalation.at < nuke.at, life.seed
        last_work = nuke.at - nuke.quiet_for("launch", "commits", "edits")
        unanswered = [nudge for nudge in nudges if nudge.at >= last_work]
        assert len(unanswered) >= life.policy.max_nudges, life.seed
        if unanswered:
            assert escalation.at - unanswered[-1].at >= life.policy.nudge_timeout, life.seed


def test_one_stall_gets_no_more_nudges_than_allowed_and_none_in_a_hurry():
    for life in lives():
        nudged = []
        for look in life.looks:
            if look.state not in (State.STALLED, State.UNRESPONSIVE) and look.besides not in BLIND:
                nudged = []
            elif look.action == Action.NUDGE:
                assert not nudged or look.at - nudged[-1] >= life.policy.nudge_timeout, life.seed
                nudged.append(look.at)
                assert len(nudged) <= life.policy.max_nudges, life.seed


def test_only_a_dead_agent_is_restarted_and_it_is_a_zombie_only_after_the_threshold():
    for life, look in every_look(Action.RESTART, Action.RESUME):
        assert not look.alive and life.seen.restarts <= life.policy.max_restarts, life.seed
    for life, look in every_look(Action.NUKE):
        if not look.alive:
            assert look.quiet_for(*ENDS) >= life.policy.zombie_threshold, (life.seed, look)
            assert life.seen.restarts == life.policy.max_restarts, life.seed


def test_whatever_came_before_an_agent_that_does_no_work_comes_to_an_end():
    for seed, doing in enumerate((*STUCK, *BUSY, *ENDS) * 4):
        life = Life(seed).wander(seed % 5)
        policy = life.policy
        ladder = (policy.max_nudges + 2) * (policy.nudge_timeout + 300)
        patience = max(policy.busy_ceiling, policy.stall_threshold)
        deadline = life.at + 2 * patience + ladder + policy.zombie_threshold + HOUR
        while not life.removed:
            assert life.at < deadline, (seed, doing, life.looks[-1])
            life.look(300, doing)
