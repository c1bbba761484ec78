"""Chooses between a task's own agent and the fallbacks, by what is known of their limits."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlmodel import select

from gastown._core.console.durations import local_time
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.session import Db, reading
from gastown._core.store.tables.polecats import Polecat, Task, TaskStatus
from gastown._core.town import Town
from polecat._agents.fallbacks import fallback_problems, usable_fallbacks
from polecat._agents.registry import cli_options
from polecat._sandbox.task_files import task_environment
from polecat._state.limits import Limits, in_words, limits_in_force
from polecat._state.rework import author_of_rework


class Choice(NamedTuple):
    agent: str
    free_at: float
    """In epoch time, or 0 if it can be used now."""


def choices(own: str, fallbacks: Sequence[str], limits: Limits) -> list[Choice]:
    """List a task's own agent and then the fallbacks, without those that did not start."""
    found = []
    for agent in dict.fromkeys([own, *fallbacks]):
        limit = limits.get(agent)
        if limit and not limit.failed:
            found.append(Choice(agent, limit.until))
        elif agent == own or not limit:
            found.append(Choice(agent, 0))
    return found


def soonest(found: Sequence[Choice]) -> Choice:
    """Return the first that is free, or else the one whose limit ends first."""
    return min(found, key=lambda choice: choice.free_at)


def choice_for(town: Town, task: Task, limits: Limits, settings: Settings) -> Choice:
    if task.agent not in limits:
        return Choice(task.agent, 0)
    return soonest(choices(task.agent, fallbacks_for(town, task.id, settings), limits))


def fallbacks_for(town: Town, task_id: str, settings: Settings) -> list[str]:
    """An agent must be installed for the environment that the task was slung in."""
    if not settings.polecat.fallback_agents:
        return []
    return usable_fallbacks(settings, task_environment(town, task_id))


def agent_to_start(db: Db, task: Task) -> tuple[str, str]:
    """Return the agent for a task's new polecat, and why if that is not the task's own."""
    limits, author = limits_in_force(db), author_of_rework(db, task)
    stand_in = author.agent if author and author.agent != task.agent else None
    if task.agent not in limits and not stand_in:
        return task.agent, ""
    settings = last_good_settings(db.town, task.rig)[0]
    found = choices(task.agent, fallbacks_for(db.town, task.id, settings), limits)
    if stand_in and Choice(stand_in, 0) in found:
        return stand_in, f"{stand_in} made the work that came back, so it does the rework"
    if (agent := soonest(found).agent) == task.agent:
        return agent, ""
    return agent, f"{in_words(limits[task.agent])}, so {agent} starts instead"


def held_by_limits(db: Db, rig: str) -> dict[str, Choice]:
    """Return the queued tasks that have no agent to start on, with the one that will be first."""
    if not (limits := limits_in_force(db)):
        return {}
    settings = last_good_settings(db.town, rig)[0]
    queued = select(Task).where(Task.status == TaskStatus.QUEUED, Task.rig == rig)
    found = {task.id: choice_for(db.town, task, limits, settings) for task in db.exec(queued)}
    return {task_id: choice for task_id, choice in found.items() if choice.free_at}


def why_held(task_id: str, choice: Choice) -> str:
    return (
        f"{task_id} waits until {local_time(choice.free_at)}, when the usage limit of"
        f" {choice.agent} ends. To start it sooner, run `gt task edit {task_id} --agent OTHER`,"
        f" or `gt limit clear {shlex.quote(choice.agent)}` if the limit is over."
    )


def limit_warnings(town: Town, agent: str, settings: Settings, env: Mapping[str, str]) -> list[str]:
    """Tell whoever slings of a fallback that is of no use, and of their agent's limit."""
    found = [f"Warning: {e.message}. {e.hint}" for e in fallback_problems(settings, env)]
    with reading(town) as db:
        limits = limits_in_force(db)
    if (limit := limits.get(agent)) and not limit.failed:
        choice = soonest(choices(agent, usable_fallbacks(settings, env), limits))
        then = "no fallback agent is free" if choice.free_at else f"{choice.agent} stands in"
        found.append(f"{in_words(limit)}, and {then}.")
    return found


def agent_to_verify(town: Town, task: Task, settings: Settings) -> str:
    """Return the task's agent, or a fallback while waiting for that one would hold up the merge."""
    with reading(town) as db:
        limits = limits_in_force(db)
    if task.agent not in limits:
        return task.agent
    able = [name for name in fallbacks_for(town, task.id, settings) if cli_options(name, settings)]
    return soonest(choices(task.agent, able, limits)).agent


def insist_on_agent(db: Db, task: Task) -> None:
    """The person has named the task's agent, so rework does not go back to a fallback."""
    for polecat in db.exec(select(Polecat).where(Polecat.task_id == task.id)):
        polecat.stands_in_for = None
