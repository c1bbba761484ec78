"""Arguments that several commands share."""

import re
from collections.abc import Callable
from copy import copy
from functools import wraps
from itertools import pairwise
from typing import Any

import click

from gastown._core.console.output import warn
from gastown._core.console.text import checked, read_stdin
from gastown.api import GtError

_Command = Callable[..., Any]
_SENTENCE = r"-(?!-\w+=)\S*\s"

agent_option = click.option("--agent", default="", help="An agent's name, or any command line.")
no_boot_option = click.option("--no-boot", is_flag=True, help="Do not start the daemons.")
target_option = click.option(
    "--target",
    metavar="BRANCH",
    help="The branch to start from and land on. By default, the rig's.",
)
priority_option = click.option(
    "--priority", type=click.IntRange(0, 4), help="0 starts and merges first. The default is 2."
)
attach_option = click.option(
    "--attach",
    multiple=True,
    type=click.Path(readable=False),
    metavar="FILE",
    help="Give the agent a copy of this file. Up to 20 files and 50 MB.",
)
rig_option = click.option("--rig", "rig_name", metavar="RIG", help="The rig.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would be done, and stop.")
stdin_option = click.option("--stdin", is_flag=True, help="Read the text from standard input.")
# Gas Town's commands take the rig first. An id is unique in the town, so it is only checked.
id_argument = click.argument("words", nargs=-1, required=True, metavar="[RIG] ID")


class TakesSentences(click.Command):
    """A command whose arguments may be sentences that start with a dash.

    Click would otherwise read "- mind the hooks" as its options -m and -h.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, _hide_sentences(self, args))
        ctx.params = {name: _unhidden(value) for name, value in ctx.params.items()}
        return rest


def _hide_sentences(command: click.Command, args: list[str]) -> list[str]:
    options = [param for param in command.params if isinstance(param, click.Option)]
    take_values = {name for option in options if not option.is_flag for name in option.opts}
    # A NUL in front hides the dash from click. No real argument can hold one.
    return [
        f"\0{arg}" if re.match(_SENTENCE, arg) and before not in take_values else arg
        for before, arg in pairwise(["", *args])
    ]


def warn_of_repeats(command: click.Command, args: list[str]) -> None:
    """Warn of each flag that takes one value and was given several. Click keeps the last."""
    options = [copy(param) for param in command.params if isinstance(param, click.Option)]
    single = [option for option in options if not (option.is_flag or option.multiple)]
    for option in single:
        option.multiple = True
    trial = click.Command(command.name, params=[*options])
    parser = trial.make_parser(click.Context(trial, resilient_parsing=True))
    given, _, _ = parser.parse_args(_hide_sentences(command, args))
    for option in single:
        if len(set(given.get(str(option.name), ()))) > 1:
            flag = max(option.opts, key=len)
            warn(f"Warning: {flag} was given more than once, and only the last counts.")


def _unhidden(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_unhidden, value))
    return value[1:] if isinstance(value, str) and value.startswith("\0-") else value


def rig_argument(command: _Command) -> _Command:
    """Add an optional RIG argument, which may also be `--rig`. The command gets `rig_name`."""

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


def id_and_rig(words: tuple[str, ...], rig_name: str | None) -> tuple[str, str | None]:
    if len(words) > 2:
        raise GtError("there are too many arguments", "Give one request's id.")
    return words[-1], one_rig_name(words[0] if len(words) == 2 else None, rig_name)


def one_text(what: str, *given: str | None, stdin: bool) -> str:
    """Return a text that can be given in several ways, but only in one at a time.

    With none, it is empty.
    """
    texts = [text for text in given if text is not None]
    if len(texts) + stdin > 1:
        raise GtError(f"{what} was given in more than one way", "Give it once.")
    return read_stdin() if stdin else checked("".join(texts), what)
