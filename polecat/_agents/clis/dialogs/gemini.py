"""Gemini CLI's permission dialogs. Its hooks can only watch them, so a key answers."""

import re
from functools import partial
from os.path import basename

from polecat._agents.clis.dialogs.menus import Menu
from polecat._agents.clis.dialogs.wording import SHELLS, squeezed
from polecat._agents.clis.transcripts.events import Called

_OPTIONS = re.compile(r"^│ (.*\?) *│\n│ *│\n│ [● ] 1\. Allow once *│$", re.MULTILINE)
_HEADING = re.compile(r"^│ \? .*", re.MULTILINE)
_CUT = re.compile(r"\.\.\.(?:first|last)?\d+(?:lines?)?hidden(?:\([^)]*\))?\.\.\.")
_EDITORS = ("replace", "write_file")


def menu_on(screen: str) -> Menu | None:
    options = [*_OPTIONS.finditer(screen)]
    if not options:
        return None
    last = options[-1]
    return Menu(partial(_fits, screen[: last.start()], last[1]), "1")


def _fits(above: str, question: str, call: Called) -> bool:
    if question.startswith("Apply this change"):
        headings = _HEADING.findall(above)
        is_named = not headings or basename(call.subject)[-12:] in headings[-1]
        return call.name in _EDITORS and is_named
    if question.startswith("Allow execution of MCP tool"):
        return call.name.startswith("mcp_")
    if question.startswith("Allow execution of"):
        return call.name in SHELLS and _shows(squeezed(above), squeezed(call.command))
    return question.startswith("Do you want to proceed") and call.name == "web_fetch"


def _shows(above: str, command: str) -> bool:
    """Whether the frame above the question holds the command, or as much of it as has room."""
    shown = above.rpartition("╰")[0]
    if shown.endswith(f"╮{command}") or (shown and command.endswith(shown)):
        return True
    start, *rest = _CUT.split(shown.rpartition("╮")[2])
    return bool(rest) and command.startswith(start) and command.endswith(rest[-1])
