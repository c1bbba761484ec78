"""Codex's permission dialogs.

It has a `PermissionRequest` hook too, but shows no dialog while that waits, and stops at start-up
for a review of any hook that the person has not trusted. So these are answered with a key.
"""

import re
from functools import partial
from os.path import basename

from polecat._agents.clis.dialogs.menus import Menu
from polecat._agents.clis.dialogs.wording import SHELLS, squeezed
from polecat._agents.clis.screen import without_conversation
from polecat._agents.clis.transcripts.events import Called

_OPTIONS = re.compile(r"^[› ] 1\. Yes, proceed \(y\)$", re.MULTILINE)
_FOOT = re.compile(r"\(esc\)\s+Press enter to confirm or esc to cancel.*\s*\Z")
_CUT = re.compile(r"\[…\d+lines\][^\[]*\Z")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


def menu_on(screen: str) -> Menu | None:
    options = [*_OPTIONS.finditer(screen)]
    if not (options and _FOOT.search(screen)):
        return None
    return Menu(partial(_fits, screen[: options[-1].start()]), "y")


def _fits(above: str, call: Called) -> bool:
    shown, command = squeezed(above), squeezed(call.command) if call.name in SHELLS else ""
    if command and shown.endswith(f"${command}"):
        return True
    if command and (cut := _CUT.search(shown)):
        start = shown[: cut.start()]
        rests = (start[found.end() :] for found in re.finditer(r"\$", start))
        if any(rest and command.startswith(rest) for rest in rests):
            return True
    patch = call.arguments if isinstance(call.arguments, str) else call.command
    files = [squeezed(basename(path)) for path in _PATCHED.findall(patch)]
    dialog = squeezed(without_conversation(above))
    if not (files and dialog.startswith("Wouldyouliketomakethefollowingedits?")):
        return False
    return bool(_CUT.search(dialog)) or all(name in dialog for name in files)
