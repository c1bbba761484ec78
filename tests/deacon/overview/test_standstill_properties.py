"""Random towns, judged by playing them forward and not by the rules that are being tested.

In the model a daemon that works takes every step that is up to it, and nobody else does anything.
"""

import random
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import pytest

from deacon._overview.attention import AttentionItem
from deacon._overview.standstill.check import check
from deacon._overview.standstill.facts import Facts, PolecatFacts, RigFacts
from gastown._core.daemon.health import Health
from gastown._core.daemon.identity import DEACON, daemons_of
from gastown._core.settings.schema import Settings
from gastown._core.store.tables.polecats import Polecat, Task, WatchRecord
from gastown._core.store.tables.queue import MergeRequest, QueueProgress
from gastown._core.store.tables.rigs import DaemonRecord
from polecat._agents.interface import Activity, Reading
from witness._patrol.cases import Case
from witness._rules.assess import assess
from witness._rules.model import Observation, Policy, WatchState

SEEDS = range(250)
NOW, WEEK = 1e9, 7 * 86400.0
# "idle" patrols, but takes no step: that is any fault that nobody has foreseen.
DAEMON_FAULTS = ("dead", "stopped", "never started", "hung", "idle")
RIG_FAULTS = ("frozen", "parked", "observing", "lost target", "red", "restarting")
FINE_POLECATS = {
    "works": {},
    "spawns": {"phase": "spawning", "attended": True},
    "has finished": {"phase": "completed", "exit": "COMPLETED"},
    "is to restart": {"pending": "restart"},
    "lost its spawner": {"phase": "spawning"},
}
STUCK_POLECATS = {
    "is held": {"held": True},
    "has a dialog": {"reading": Reading(activity=Activity.DIALOG, detail="Sure?")},
    "asks": {"waiting_for": "Which one?"},
    "cannot finish": {},
}
NEED_NO_WITNESS = ("works", "spawns")
FINE_TASKS = ("queued", "queued", "running", "running", "abandoned", "submitted", "merged")
STUCK_TASKS = ("blocked", "failed", "cancelled", "held", "without a request", "unheard of")
STATUS = {"abandoned": "running", "held": "submitted", "without a request": "submitted"}


@dataclass(frozen=True)
class Job:
    rig: str
    kind: str
    polecat: str
    after: tuple[str, ...]


@dataclass(frozen=True)
class World:
    daemons: dict[str, str]
    rigs: dict[str, str]
    room: int
    jobs: dict[str, Job]
    low_disk: bool

    def works(self, address):
        return self.daemons[address] == "well"


def make_world(seed, trouble):
    dice = random.Random(seed)

    def pick(fine, faults):
        return dice.choice(list(faults if dice.random() < trouble else fine))

    rigs = {name: pick(["well"], RIG_FAULTS) for name in ("shop", "blog")}
    addresses = [DEACON.address, *(d.address for name in rigs for d in daemons_of(name))]
    ids = [f"gt-{number}" for number in range(dice.randint(1, 9))]
    jobs = {}
    for number, name in enumerate(ids):
        picked = [pick([None, None, *ids[:number]], [*ids, "gt-gone"]) for _ in range(1 + seed % 2)]
        after = tuple(dict.fromkeys(filter(None, picked)))
        polecat = pick(FINE_POLECATS, STUCK_POLECATS)
        jobs[name] = Job(dice.choice(list(rigs)), pick(FINE_TASKS, STUCK_TASKS), polecat, after)
    daemons = {address: pick(["well"], DAEMON_FAULTS) for address in addresses}
    return World(daemons, rigs, dice.randint(1, 3), jobs, dice.random() < trouble / 3)


def takes_a_step(world, name, passed=()):
    """Whether the task, or all that it waits for, takes a step without the person."""
    job = world.jobs.get(name)
    if not job or name in passed or job.kind in STUCK_TASKS:
        return False
    rig, witness = world.rigs[job.rig], world.daemons[f"{job.rig}/witness"]
    if rig in ("frozen", "parked") or witness not in ("well", "idle", "hung"):
        return False
    acts = witness == "well" and rig != "observing"
    if job.kind == "running":
        unaided = job.polecat in NEED_NO_WITNESS and witness != "hung"
        return job.polecat in FINE_POLECATS and (acts or unaided)
    if job.kind == "abandoned":
        return world.works(DEACON.address)
    if job.kind == "submitted":
        return world.works(f"{job.rig}/refinery") and rig in ("well", "observing")
    if unmet := [n for n in job.after if getattr(world.jobs.get(n), "kind", "") != "merged"]:
        return all(takes_a_step(world, before, (*passed, name)) for before in unmet)
    if world.low_disk or rig in ("lost target", "observing"):
        return False
    running = [n for n, j in world.jobs.items() if (j.rig, j.kind) == (job.rig, "running")]
    return acts if len(running) < world.room else any(takes_a_step(world, n) for n in running)


def health_of(world, daemon):
    how = world.daemons[daemon.address]
    record = DaemonRecord(address=daemon.address, wish="stopped" if how == "stopped" else "up")
    if how != "never started":
        record.pid, record.started_at = 7, NOW - 2 * WEEK
        record.last_patrol_at = NOW - (10 if how in ("well", "idle") else WEEK)
    return Health(daemon, 7 if how in ("well", "hung", "idle") else None, record)


def polecat_facts(name, job, rig, since, settings):
    fields = (FINE_POLECATS | STUCK_POLECATS)[job.polecat]
    seen = Observation(NOW, launched_at=NOW - 60, frozen=rig == "frozen", **fields)
    row = Polecat(
        id=f"of-{name}", rig=job.rig, name="ash", task_id=name, agent="", branch="", slot=0
    )
    row.phase, row.exit = seen.phase, seen.exit
    verdict = assess(seen, WatchState(), Policy.of(settings), 5.0)
    stored = WatchRecord(spawn_id=row.id, boot="", seen_at=0)
    return PolecatFacts(
        row.id, name, Case(row, stored, None, seen, WatchState(), 5, 0, verdict), since
    )


@cache
def settings_with(room, observing):
    values = {"polecat": {"max_running": room}, "witness": {"observe_only": observing}}
    return Settings.model_validate(values)


def rig_facts(world, name, tasks):
    how, jobs = world.rigs[name], {n: j for n, j in world.jobs.items() if j.rig == name}
    settings = settings_with(world.room, how == "observing")
    witness, refinery = daemons_of(name)

    def since(daemon):
        return NOW - (5 if world.works(daemon.address) else WEEK)

    requests = [
        MergeRequest(
            id=f"mr-{task}",
            task_id=task,
            status="held" if job.kind == "held" else "queued",
            updated_at=NOW - WEEK,
            rig=name,
            worker="",
            branch="",
            commit="",
            target="main",
        )
        for task, job in jobs.items()
        if job.kind in ("submitted", "held")
    ]
    return RigFacts(
        *(name, settings, how == "frozen", how == "parked"),
        *(health_of(world, witness), health_of(world, refinery)),
        tasks=[
            tasks[n] for n, j in jobs.items() if j.kind not in ("merged", "failed", "cancelled")
        ],
        polecats=[
            polecat_facts(task, job, how, since(witness), settings)
            for task, job in jobs.items()
            if job.kind == "running"
        ],
        requests=requests,
        progress=QueueProgress(rig=name),
        starts_moved_at=since(witness),
        queue_moved_at=since(refinery),
        fruitless_restarts=5 * (how == "restarting"),
    )


def alerts_of(world):
    """Only those that stand for a cause that is not in the facts. All others are left unraised."""
    keys = {"disk": None} if world.low_disk else {}
    for name, how in world.rigs.items():
        keys |= {f"target:{name}:main": None} if how == "lost target" else {}
        keys |= {f"queue:{name}:red:main": None} if how == "red" else {}
    for name, job in world.jobs.items():
        if job.kind == "running" and job.polecat in ("asks", "cannot finish"):
            asks = job.polecat == "asks"
            keys |= {f"help:{name}": f"of-{name}"} if asks else {f"task:{name}:done": None}
    return {
        key: AttentionItem(key, "alert", "high", key, "", "gt mend", spawn_id=spawn_id)
        for key, spawn_id in keys.items()
    }


def facts_of(world):
    tasks = {
        name: Task(
            id=name,
            status=STATUS.get(job.kind, job.kind),
            updated_at=NOW - (5 if job.kind == "abandoned" and world.works("deacon") else WEEK),
            rig=job.rig,
            after=next(iter(job.after), None),
            also_after=list(job.after[1:]),
            target="main",
            author="person",
            agent="",
            text="",
        )
        for name, job in world.jobs.items()
    }
    rigs = [rig_facts(world, name, tasks) for name in world.rigs]
    return Facts(NOW, health_of(world, DEACON), Settings(), rigs, tasks, alerts_of(world))


@cache
def troubled_towns():
    worlds = [make_world(seed, trouble=(0.05, 0.2, 0.5)[seed % 3]) for seed in SEEDS]
    return [(seed, world, facts_of(world)) for seed, world in enumerate(worlds)]


@cache
def healthy_towns():
    return [(seed, facts_of(make_world(seed, trouble=0))) for seed in SEEDS[:100]]


def open_tasks(facts):
    return [task.id for rig in facts.rigs for task in rig.tasks]


def test_a_task_is_held_up_by_an_entry_exactly_if_it_stands_still():
    seen = Counter()
    for seed, world, facts in troubled_towns():
        found = check(facts)
        shown = {*facts.listed, *(item.key for item in found.unlisted)}
        for name in open_tasks(facts):
            end = found.ends[name]
            assert (end is None) == takes_a_step(world, name), (seed, name, end, world)
            assert not end or (end.key in shown and end.command.startswith("gt ")), (seed, name)
            seen[end and end.key.partition(":")[0]] += 1
    own = {"rig", "daemon", "queue-stopped", "standstill", "task", "request", "watch", "observing"}
    assert set(seen) == {None, *own, "queue", "help", "disk", "target"}


def test_a_healthy_town_raises_no_alarm():
    for seed, facts in healthy_towns():
        found = check(facts)
        assert found.unlisted == [] and not any(found.ends.values()), seed


def test_what_is_listed_is_not_listed_again():
    for seed, _, facts in troubled_towns():
        listed = {**facts.listed, **{item.key: item for item in check(facts).unlisted}}
        assert check(replace(facts, listed=listed)).unlisted == [], seed


def test_the_time_for_which_the_machine_slept_makes_no_step_late():
    for seed, facts in healthy_towns():
        slept = replace(facts, now=NOW + WEEK)
        assert check(replace(slept, woke_at=slept.now - 1)).unlisted == [], seed
        assert check(slept).unlisted or not open_tasks(slept), seed


@pytest.mark.slow
def test_a_long_chain_is_one_entry():
    jobs = {f"gt-{n}": Job("shop", "queued", "works", (f"gt-{n + 1}",)) for n in range(1500)}
    jobs["gt-1500"] = Job("shop", "queued", "works", ("gt-1499",))

    (item,) = check(facts_of(replace(make_world(0, trouble=0), jobs=jobs))).unlisted

    assert item.command == "gt task retry gt-1499"
