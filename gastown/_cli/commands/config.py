"""`gt config`."""

import json

import click

from gastown._cli.calling import call
from gastown._cli.options import rig_option
from gastown._core.console.output import json_option, report, say, table, warn
from gastown.api._areas.limits import CheckFallbacks
from gastown.api._areas.settings import GetSetting, ListSettings, SetSetting, UnsetSetting
from gastown.api._records import error_from


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@rig_option
def config_set(key: str, value: str, rig_name: str | None) -> None:
    """Change a setting for the town, or with --rig for one rig.

    \b
      gt config set witness.stall_threshold 20m
      gt config set polecat.copy_files .env,.env.local --rig shop
    """
    result = call(SetSetting(key, value, rig_name))
    say(f"{key} = {_shown(result['value'])}")
    for rig in result["overriding_rigs"]:
        warn(f"The rig {rig} has its own value. Change that with --rig {rig}.")
    if result["error"]:
        raise error_from(result["error"])
    for problem in call(CheckFallbacks(rig_name)) if key == "polecat.fallback_agents" else ():
        warn(f"Warning: {problem['message']}. {problem['hint']}")


@click.command()
@click.argument("key")
@rig_option
def config_unset(key: str, rig_name: str | None) -> None:
    """Remove a setting, so that the town's value or the default applies.

    \b
      gt config unset refinery.mode --rig shop
    """
    call(UnsetSetting(key, rig_name))
    say(f"Unset {key}.")


@click.command()
@click.argument("key")
@rig_option
@json_option
def config_get(key: str, rig_name: str | None, as_json: bool) -> None:
    """Print the value in force for the town, or with --rig for one rig.

    \b
      gt config get refinery.test_command --rig shop
    """
    setting = call(GetSetting(key, rig_name))
    report(as_json, setting, _shown(setting["value"]))


@click.command()
@rig_option
@json_option
def config_list(rig_name: str | None, as_json: bool) -> None:
    """List every setting, with where its value comes from.

    \b
      gt config list --rig shop
    """
    settings = call(ListSettings(rig_name))
    rows = [(setting["key"], setting["source"], _shown(setting["value"])) for setting in settings]
    report(as_json, settings, table(("key", "from", "value"), rows))


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
