"""Reading and changing settings."""

from gastown._core.caller import Caller
from gastown._core.errors import GtError
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_store import DEACON
from gastown._core.rigs.install import install_town
from gastown._core.rigs.lookup import all_rigs, rig_named
from gastown._core.settings import edit, listing
from gastown._core.settings.label_environment import (
    LABEL,
    forget_label_environment,
    keep_label_environment,
)
from gastown._core.settings.load import check_key
from gastown._core.store.session import writing
from gastown._core.town import Town, find_town, locate_town
from gastown.api._areas.settings import (
    GetSetting,
    ListSettings,
    SetResult,
    SetSetting,
    SettingInfo,
    UnsetSetting,
)
from gastown.api._records import error_info


def get_setting(caller: Caller, request: GetSetting) -> SettingInfo:
    check_key(request.key)
    town, rig = locate_town(caller), _rig_name(caller, request.rig)
    return _setting_info(listing.list_settings(town, rig, also=request.key)[request.key])


def list_settings(caller: Caller, request: ListSettings) -> list[SettingInfo]:
    town, rig = locate_town(caller), _rig_name(caller, request.rig)
    return [_setting_info(setting) for setting in listing.list_settings(town, rig).values()]


def set_setting(caller: Caller, request: SetSetting) -> SetResult:
    check_key(request.key)
    if request.key == LABEL:
        caller.require_person(f"set {LABEL}")
    town, rig = locate_town(caller), _rig_name(caller, request.rig)
    if not town.exists():
        install_town(town)
        caller.listener.warn(f"Made a town at {town.root}.")
    if request.key == LABEL:  # First, since the Deacon acts as soon as the file changes.
        keep_label_environment(town, rig)
    value = edit.set_setting(town, rig, request.key, request.value)
    if request.key == LABEL and value:
        caller.listener.warn(
            "While the town is up, each open issue with that label becomes a task. Those tasks get"
            " this shell's environment, which is kept for them, keys included."
        )
    elif request.key == LABEL:
        forget_label_environment(town, rig)
    _record_change(town, rig, f"{request.key} was set")
    result = SetResult(value=value, overriding_rigs=[], error=None)
    try:
        for other in () if rig else all_rigs(town):
            if listing.list_settings(town, other.name)[request.key].source == "rig":
                result["overriding_rigs"].append(other.name)
    except GtError as error:
        result["error"] = error_info(error)
    return result


def unset_setting(caller: Caller, request: UnsetSetting) -> None:
    town, rig = find_town(caller), _rig_name(caller, request.rig)
    edit.unset_setting(town, rig, request.key)
    if request.key == LABEL:
        forget_label_environment(town, rig)
    _record_change(town, rig, f"{request.key} was unset")


def _rig_name(caller: Caller, wanted: str | None) -> str | None:
    return rig_named(find_town(caller), wanted).name if wanted else None


def _setting_info(setting: listing.Setting) -> SettingInfo:
    return SettingInfo(key=setting.key, value=setting.value, source=setting.source)


def _record_change(town: Town, rig: str | None, reason: str) -> None:
    """Record the change without the value, because a command in a setting may hold a key."""
    with writing(town) as db:
        record(db, "setting_changed", reason, rig=rig)
        db.to_wake.add(DEACON)  # It times a rig's patrols, but watches only the town's file.
