"""Finds what still runs gt from an install that has been deleted, and leads it to this one."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from deacon._service.install import installed_service, rewrite_service
from gastown._core.daemon import control
from gastown._core.daemon.identity import Daemon, running_daemons
from gastown._core.errors import NoAnswer
from gastown._core.ledger.events import record
from gastown._core.store.session import reading, writing
from gastown._core.store.tables.polecats import Phase, Polecat
from gastown._core.system.process_table import UNREADABLE
from gastown._core.system.run import run
from gastown._core.town import Town
from polecat._lifecycle.launch import Launch, gt_script, own_gt, plan_launch
from polecat._state.polecats import live_polecats, process_of, state_dirs_of

_HOOK = re.compile(r"""(?:['"]|exec )(/[^'"\n]*?)['"\\]* -E -P -m gastown agent-signal""")
_FILES_WITH_HOOKS = ("../launch", "claude-settings.json", "hook.sh")


class Stranded(NamedTuple):
    """What depends on a deleted install."""

    pythons: list[str]
    daemons: list[Daemon]
    polecats: list[Polecat]
    """Their agent CLIs read the command for their hooks only as they start."""
    service: bool


def find_stranded(town: Town, *, agents_too: bool = True) -> Stranded | None:
    """Looking at the agents takes the database, and a few files for each."""
    daemons = dict(_pythons_of_daemons(town))
    agents = list(_pythons_of_hooks(town)) if agents_too else []
    service = installed_service(town)
    used = {*daemons.values(), *(python for _, python in agents), *_python_of_script(town)}
    gone = sorted(filter(_is_gone, used.union([service.python] if service else [])))
    if not gone:
        return None
    return Stranded(
        gone,
        [daemon for daemon, python in daemons.items() if python in gone],
        [polecat for polecat, python in agents if python in gone],
        bool(service and service.python in gone),
    )


def mend_reinstall(town: Town) -> str | None:
    """Lead all that is stranded to this install, and say what was done."""
    if not (stranded := find_stranded(town)):
        return None
    if stranded.service:
        rewrite_service(town)
    own_gt(town)
    running = running_daemons(town)
    control.end_daemons([running[daemon] for daemon in stranded.daemons if daemon in running])
    with writing(town) as db:
        for polecat in (db.need(Polecat, found.id) for found in stranded.polecats):
            if polecat.phase == Phase.RUNNING and not polecat.pending:
                plan_launch(db, polecat, Launch.RESUME, "gt was installed again. Carry on.")
                record(db, "suspended", "its hooks ran a gt that has been deleted", polecat)
    for daemon in stranded.daemons:
        control.launch(town, daemon)
    return f"the town uses {sys.executable}"


def _python_of_script(town: Town) -> list[str]:
    with suppress(OSError, ValueError):
        return shlex.split(os.fsdecode(gt_script(town).read_bytes()), comments=True)[1:2]
    return []


def _pythons_of_daemons(town: Town) -> Iterator[tuple[Daemon, str]]:
    for daemon, found in running_daemons(town).items():
        with suppress(*UNREADABLE, IndexError):
            process = psutil.Process(found.pid)
            # A framework build on macOS replaces its first argument, and keeps it in this variable.
            yield daemon, process.environ().get("__PYVENV_LAUNCHER__") or process.cmdline()[0]


def _pythons_of_hooks(town: Town) -> Iterator[tuple[Polecat, str]]:
    with reading(town) as db:
        polecats = live_polecats(db)
    for polecat in polecats:
        if polecat.pending or not ((process := process_of(polecat)) and process.is_alive()):
            continue  # Its next launch writes them afresh.
        for name in _FILES_WITH_HOOKS:
            with suppress(OSError):
                text = os.fsdecode((state_dirs_of(town, polecat)[-1] / name).read_bytes())
                if found := _HOOK.search(text):
                    unescaped = re.sub(r"\\u(\w{4})", lambda code: chr(int(code[1], 16)), found[1])
                    yield polecat, unescaped


def _is_gone(python: str) -> bool:
    """Return whether this Python cannot run gt. A second install that works is left alone."""
    if not os.path.exists(python):
        return True
    is_beside_ours = os.path.dirname(python) == os.path.dirname(sys.executable)
    if is_beside_ours and os.path.samefile(python, sys.executable):
        return False
    with suppress(NoAnswer):
        return not run([python, "-E", "-P", "-c", "import gastown.__main__"], timeout=30).ok
    return False
