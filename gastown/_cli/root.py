"""The `gt` command: finds the command asked for, runs it, and turns errors into exit status 1."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

import click

from gastown import __version__
from gastown._cli.registry import ALIASES, COMMANDS, SECTIONS, SLOW
from gastown._core.console.output import warn
from gastown._core.console.spinner import spinning
from gastown._core.console.text import did_you_mean
from gastown.api import GtError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_SUMMARIES = {name: text for section in SECTIONS.values() for name, text in section.items()}
_NO_SPINNER_FLAGS = {"--stdin", "-h", "--help"}


class _RegistryGroup(click.Group):
    """A group of the registry's commands: those whose paths start with `prefix`."""

    prefix = ""

    def list_commands(self, ctx: click.Context) -> list[str]:
        if not self.prefix:
            return list(_SUMMARIES)
        return [path.removeprefix(self.prefix) for path in COMMANDS if path.startswith(self.prefix)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        path = self.prefix + cmd_name
        path = ALIASES.get(path, path)
        if path in COMMANDS:
            variable = path.replace(" ", "_").replace("-", "_")
            command: click.Command = getattr(import_module(COMMANDS[path]), variable)
            command.name = cmd_name
            if ctx.resilient_parsing:
                from gastown._cli.completion import complete_names

                complete_names(command, path)
            return command
        if path not in _SUMMARIES:
            return None
        group = _RegistryGroup(cmd_name, help=_SUMMARIES[path])
        group.prefix = f"{path} "
        return group

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if not (ctx.resilient_parsing or name.startswith("-") or self.get_command(ctx, name)):
            nested = [path for path in COMMANDS if path.endswith(f" {name}") and not self.prefix]
            guess = (
                f"Did you mean '{nested[0]}'? "
                if len(nested) == 1
                else did_you_mean(name, self.list_commands(ctx))
            )
            raise GtError(
                f"there is no command '{self.prefix}{name}'",
                f"{guess}`{ctx.command_path} --help` lists them.",
            )
        label = SLOW.get(self.prefix + name)
        on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        if label and on_terminal and not (ctx.resilient_parsing or _NO_SPINNER_FLAGS & set(args)):
            ctx.with_resource(spinning(label))
        name_found, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing and sum(arg[:1] == "-" for arg in rest) > 1:
            from gastown._cli.options import warn_of_repeats

            warn_of_repeats(command, rest)
        return name_found, command, rest

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """Complete from the registry, because click would import every command that matches."""
        from click.shell_completion import CompletionItem

        names = [name for name in self.list_commands(ctx) if name.startswith(incomplete)]
        items = [CompletionItem(name, help=_SUMMARIES.get(self.prefix + name)) for name in names]
        return items + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.prefix:
            super().format_commands(ctx, formatter)
            return
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), text) for name, text in commands.items()])


@click.group("gt", cls=_RegistryGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="gt %(version)s")
def gt() -> None:
    """Supervise a fleet of coding agents.

    \b
    In any git checkout:
      gt sling "Fix the flaky login test"
      gt status
    """


def run(args: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    if args and args[0] == "help":
        args = [*args[1:], "--help"]
    try:
        status = gt.main(list(args), "gt", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        # Click would exit with status 2, which an agent's hook takes to mean "block".
        context = getattr(error, "ctx", None)
        warn(f"gt: {error.format_message()}")
        warn(f"See `{context.command_path if context else 'gt'} --help`.")
    except (click.Abort, KeyboardInterrupt):
        warn("gt: interrupted")
    except BrokenPipeError:
        # The reader has all that it wants, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if os.environ.get("GT_DEBUG"):
            raise
        from gastown.api._failures import explain

        warn(f"gt: {explain(error)}")
    else:
        return status if isinstance(status, int) else 0
    return 1


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Imports make many objects and little garbage. Collecting among them, as they load and again
    # at the exit, would take a fifth of a short command's time.
    gc.set_threshold(50_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
