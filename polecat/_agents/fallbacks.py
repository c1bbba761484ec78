"""Which of `polecat.fallback_agents` can be used."""

from collections.abc import Mapping

from gastown._core.console.text import did_you_mean
from gastown._core.errors import GtError, NotFound
from gastown._core.settings.schema import Settings
from polecat._agents.registry import KNOWN, choose_agent, cli_options


def usable_fallbacks(settings: Settings, env: Mapping[str, str]) -> list[str]:
    checked = (_checked(name, settings, env) for name in settings.polecat.fallback_agents)
    return [name for name in checked if isinstance(name, str)]


def fallback_problems(settings: Settings, env: Mapping[str, str]) -> list[GtError]:
    checked = {name: _checked(name, settings, env) for name in settings.polecat.fallback_agents}
    return [
        GtError(f"polecat.fallback_agents will skip {name}: {error.message}", error.hint)
        for name, error in checked.items()
        if isinstance(error, GtError)
    ]


def _checked(name: str, settings: Settings, env: Mapping[str, str]) -> str | GtError:
    # Unlike --agent, this takes no bare program: `code`, for `codex`, may well be on PATH.
    if name not in settings.agents and not cli_options(name.lower(), settings):
        guess = did_you_mean(name, [*KNOWN, *settings.agents])
        hint = f"{guess}`gt config set agents.{name}.command COMMAND` would define it."
        return NotFound("there is no such agent", hint)
    try:
        return choose_agent(name, settings, env)
    except GtError as error:
        return GtError(error.message, "Mend that, or take it out of the list.")
