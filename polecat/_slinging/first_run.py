"""Makes the town and the rig that a first `gt sling` needs."""

from collections.abc import Callable
from pathlib import Path

from gastown._core.caller import Caller
from gastown._core.errors import Conflict
from gastown._core.rigs.create import adopt_checkout, check_has_commits
from gastown._core.rigs.install import install_town
from gastown._core.rigs.lookup import all_rigs, choose_rig, rig_here
from gastown._core.rigs.refresh_commands import refresh_commands
from gastown._core.rigs.targets.lost import lost_source, report_lost
from gastown._core.rigs.targets.source import has_history_of, is_gone
from gastown._core.settings.load import load_settings
from gastown._core.settings.schema import Settings
from gastown._core.store.tables.rigs import Rig
from gastown._core.system.git import checkout_root
from gastown._core.system.tool_versions import check_tools
from gastown._core.town import Town, find_town, locate_town, refuse_moved
from polecat._sandbox.own_environment import news_of_repointing, news_of_withholding


def settings_for_work(town: Town, rig_name: str) -> Settings:
    """Load a rig's settings for new work, and tell the caller what gt changes for its sake."""
    refreshed = refresh_commands(town, rig_name)
    settings = load_settings(town, rig_name)
    changes = news_of_repointing(town, rig_name, settings)
    for news in (*refreshed, *changes, *news_of_withholding(town, rig_name, settings)):
        town.caller.listener.warn(news)
    return settings


def town_and_rig(
    caller: Caller, rig_name: str | None, check: Callable[[Settings], object]
) -> tuple[Town, Rig]:
    """Return the town and rig that the caller means, making them if their checkout has none.

    `check` is called before anything is made, and may raise an error to prevent that.
    """
    check_tools(caller.env)
    town = locate_town(caller)
    if town.exists():
        refuse_moved(town)
    if rig_name or caller.env.get("GT_RIG"):
        return town, choose_rig(find_town(caller), rig_name)
    if town.exists() and (rig := rig_here(town)):
        return town, rig
    checkout = checkout_root(caller.folder)
    # A town may sit inside a repository, such as a home folder's, that nobody means as a rig.
    around_town = checkout and town.root.is_relative_to(checkout)
    if not checkout or (around_town and caller.folder.is_relative_to(town.root)):
        return town, choose_rig(find_town(caller), None)
    check_has_commits(checkout)
    if town.exists():
        _refuse_moved_checkout(town, checkout)
    check(load_settings(town))
    if install_town(town):
        caller.listener.say(f"Made a town at {town.root}.")
    added = adopt_checkout(town, checkout)
    for note in added.notes:
        caller.listener.say(note)
    return town, added.rig


def _refuse_moved_checkout(town: Town, checkout: Path) -> None:
    """A second rig for a checkout that has moved would strand the work of the first."""
    for rig in all_rigs(town):
        if rig.local and is_gone(rig) and has_history_of(town.repo(rig.name), checkout):
            report_lost(town, rig, [lost := lost_source(town, rig)])
            raise Conflict(
                f"cannot sling here: this is the project of the rig {rig.name}, but {lost.cause}",
                f"{lost.hint} For a rig of its own, run `gt rig add NAME .`.",
            )
