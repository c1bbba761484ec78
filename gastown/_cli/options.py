"""Arguments that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from gastown._errors import GtError
from gastown._text import checked, read_stdin

_Command = Callable[..., Any]

rig_option = click.option("--rig", "rig_name", metavar="RIG", help="The rig.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would be done, and stop.")
stdin_option = click.option("--stdin", is_flag=True, help="Read the text from standard input.")


def rig_argument(command: _Command) -> _Command:
    """`[RIG]`, which may also be given as `--rig`. The command gets `rig_name`."""

    @click.argument("rig", required=False)
    @rig_option
    @wraps(command)
    def with_one_name(rig: str | None, rig_name: str | None, **rest: Any) -> Any:
        return command(rig_name=one_rig_name(rig, rig_name), **rest)

    return with_one_name


def one_rig_name(argument: str | None, option: str | None) -> str | None:
    if argument and option and argument.lower() != option.lower():
        raise GtError(f"two rigs were named: '{argument}' and '{option}'", "Name one.")
    return argument or option


def one_text(what: str, *given: str | None, stdin: bool) -> str:
    """The text from whichever one way it was given; empty if from none."""
    texts = [text for text in given if text is not None]
    if len(texts) + stdin > 1:
        raise GtError(f"{what} was given in more than one way", "Give it once.")
    return read_stdin() if stdin else checked("".join(texts), what)
