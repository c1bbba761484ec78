"""Bringing the whole town up or down, and the emergency stop."""

from deacon import _estop, _up_down
from deacon._moved.reinstall import mend_reinstall
from deacon._moved.town import find_and_mend
from gastown._core.caller import Caller
from gastown._core.console.text import checked, did_you_mean
from gastown._core.errors import NotFound
from gastown._core.login import note_login
from gastown._core.rigs.lookup import all_rigs
from gastown._core.settings.load import load_settings
from gastown._core.system.tool_versions import check_tools
from gastown._core.town import Town, find_town
from gastown.api._areas.town import (
    BringDown,
    BringUp,
    DownResult,
    Freeze,
    FreezeResult,
    Thaw,
    UpResult,
)
from refinery._loop.rig.cards import all_cards


def bring_up(caller: Caller, request: BringUp) -> UpResult:
    check_tools(caller.env)
    town = find_and_mend(caller)
    for rig in [None, *(rig.name for rig in all_rigs(town) if not rig.parked)]:
        load_settings(town, rig)  # A broken file is reported before anything starts.
    note_login(town, forget_network=True)
    if done := mend_reinstall(town):
        caller.listener.warn(f"The gt that ran this town was deleted: {done}.")
    return UpResult(started=[daemon.address for daemon in _up_down.bring_up(town)])


def bring_down(caller: Caller, request: BringDown) -> DownResult:
    town = find_and_mend(caller)
    daemons, agents, loops = _up_down.bring_down(town, agents_too=request.agents_too)
    result = DownResult(stopped=[daemon.address for daemon in daemons], agents=agents)
    return {**result, "loops": loops} if loops else result


def freeze(caller: Caller, request: Freeze) -> FreezeResult:
    town = find_and_mend(caller)
    rigs = _named_or_all(town, request.rig)
    count = _estop.freeze(town, rigs, checked(request.reason, "the reason"))
    return _affected(town, rigs, count)


def thaw(caller: Caller, request: Thaw) -> FreezeResult:
    town = find_town(caller)
    rigs = [rig for rig in _named_or_all(town, request.rig) if town.is_frozen(rig)]
    return _affected(town, rigs, _estop.thaw(town, rigs))


def _affected(town: Town, rigs: list[str], polecats: int) -> FreezeResult:
    result = FreezeResult(rigs=rigs, polecats=polecats)
    loops = sum(card.rig in rigs and card.process is not None for card in all_cards(town))
    return {**result, "loops": loops} if loops else result


def _named_or_all(town: Town, name: str | None) -> list[str]:
    """Return the named rig, or else all: `gt estop` must stop everything, wherever it is run."""
    rigs = town.rig_names()
    if not name:
        return rigs
    if named := [rig for rig in rigs if rig.lower() == name.lower().rstrip("/")]:
        return named
    raise NotFound(
        f"there is no rig '{name}'", f"{did_you_mean(name, rigs)}Name none for the whole town."
    )
