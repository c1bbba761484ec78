"""Gives a sandbox or a gate an environment and commands that lead to its own files."""

import re
from collections.abc import Mapping

from sqlmodel import col, select

from gastown._core.environments.repoint import Repointer
from gastown._core.environments.tokens import withheld_tokens
from gastown._core.ledger.events import record
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.session import writing
from gastown._core.store.tables.ledger import Event
from gastown._core.store.tables.polecats import Polecat
from gastown._core.system.environment import inheritable
from gastown._core.town import Town
from polecat._agents.registry import AGENT_PROGRAMS
from polecat._sandbox.task_files import task_environment
from polecat._state.polecats import sandbox_of

_EVENT = "environment_repointed"
_PROGRAM = re.compile(r"\s*(?:(?:exec|env|\w+=\S*)\s+)*([\w.-]+)(?!\S)")


def sandbox_repointer(town: Town, polecat: Polecat) -> Repointer:
    settings = last_good_settings(town, polecat.rig)[0]
    configured = settings.agents.get(polecat.agent)
    line = configured and (configured.command or configured.program or configured.acp)
    return Repointer(
        task_environment(town, polecat.task_id),
        town.repo(polecat.rig),
        sandbox_of(town, polecat),
        town.spawn_dir(polecat.id) / "stand-ins",
        setup=settings.polecat.setup_command,
        programs=[*AGENT_PROGRAMS, *_PROGRAM.findall(line or polecat.agent)[:1]],
    )


def with_own_commands(settings: Settings, repointer: Repointer) -> Settings:
    """Return the settings with the set-up and teardown commands re-pointed."""
    commands = {
        name: repointer.command(getattr(settings.polecat, name), may_copy=True)
        for name in ("setup_command", "teardown_command")
    }
    return settings.model_copy(update={"polecat": settings.polecat.model_copy(update=commands)})


def with_own_tests(settings: Settings, repointer: Repointer) -> Settings:
    """Like `with_own_commands`, with the test command too: all as the agent is told them."""
    test = {"test_command": repointer.command(settings.refinery.test_command)}
    refinery = settings.refinery.model_copy(update=test)
    return with_own_commands(settings, repointer).model_copy(update={"refinery": refinery})


def news_of_repointing(town: Town, rig_name: str, settings: Settings) -> list[str]:
    """Say what gt changes in the caller's environment, unless this rig has said just that."""
    if town.caller.speaks_for_polecat:
        return []
    env = inheritable(town.caller.env)
    repointer = Repointer(env, town.repo(rig_name), town.rig_dir(rig_name) / "any", None)
    names = _changed(env, repointer.environment())
    for key, line in (
        ("polecat.setup_command", settings.polecat.setup_command),
        ("refinery.test_command", settings.refinery.test_command),
    ):
        names += [key] * (repointer.command(line) != line)
    if not names:
        return []
    places = " and ".join(map(str, sorted(repointer.left))) or "one folder for all of them"
    news = (
        f"{', '.join(names)} would lead sandboxes and the gate to {places}. There they are"
        " re-pointed to the worktree's own files, or dropped. polecat.copy_files brings files that"
        " git does not track."
    )
    return _unless_said(town, rig_name, _EVENT, news)


def news_of_withholding(town: Town, rig_name: str, settings: Settings) -> list[str]:
    """Say which of the caller's variables agents will not get, unless this rig has said so."""
    if not (names := sorted(withheld_tokens(town.caller.env, settings))):
        return []
    news = (
        f"Agents, the set-up and the tests do not get {', '.join(names)}. If they must, run"
        f" `gt config set forge.share_tokens {','.join(names)} --rig {rig_name}`."
    )
    return _unless_said(town, rig_name, "tokens_withheld", news)


def _unless_said(town: Town, rig_name: str, kind: str, news: str) -> list[str]:
    said = select(Event.id).where(Event.kind == kind, Event.rig == rig_name)
    with writing(town) as db:
        if db.exec(said.where(col(Event.reason) == news)).first():
            return []
        record(db, kind, news, rig=rig_name)
    return [news]


def _changed(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return sorted(name for name, value in before.items() if after.get(name) != value)
