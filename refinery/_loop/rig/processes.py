"""Starts and ends the process of a detached loop, and marks a loop's commands for `gt estop`."""

import json
import os
import signal
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gastown._core.caller import FREEZE_FILE, LOOP_MARKER
from gastown._core.daemon.detach import start_detached
from gastown._core.ledger.alerts import resolve_alerts
from gastown._core.ledger.events import record
from gastown._core.login import with_latest_login
from gastown._core.store.session import Db, try_to_record
from gastown._core.system.environment import inheritable
from gastown._core.system.files import write_atomically
from gastown._core.system.process_table import Marker
from gastown._core.system.processes import ProcessId, wait_for_end
from gastown._core.town import Town
from refinery._loop.rig.cards import Card, all_cards, folder_of, remove_card, write_card
from refinery._loop.workers.jobs import end_workers

_MODULE = "refinery._run_loop"
_GRACE = 15.0
"""A loop that is told to stop first ends its workers, each of which has a grace of its own."""


def loop_marker(town: Town, rig: str) -> Marker:
    """Return what marks the commands of a rig's loops. It is short, to fit in a file's name."""
    return LOOP_MARKER, f"{zlib.crc32(os.fsencode(town.root)):08x}-{rig}"


def freezing_variables(town: Town, rig: str) -> dict[str, str]:
    return dict([loop_marker(town, rig), (FREEZE_FILE, str(town.frozen_file(rig)))])


def save_environment(town: Town, card: Card, env: Mapping[str, str]) -> None:
    """Keep the environment for restarts. It holds keys, so it is dropped as soon as it can be."""
    write_atomically(folder_of(town, card.key) / "environment", json.dumps(inheritable(env)))


def drop_environment(town: Town, card: Card) -> None:
    """Delete the keys of a loop that the town will not restart. A `resume` brings its own."""
    with suppress(OSError):
        (folder_of(town, card.key) / "environment").unlink()


def saved_environment(town: Town, card: Card) -> dict[str, str]:
    stored = json.loads((folder_of(town, card.key) / "environment").read_bytes())
    return with_latest_login(town, stored)


def log_file(town: Town, card: Card) -> Path:
    return folder_of(town, card.key) / "errors"


def launch(town: Town, card: Card) -> ProcessId | None:
    """Start a loop's process. Hold the loop's lock, for which that process then waits."""
    arguments = (_MODULE, str(town.root), card.key)
    card.set_process(start_detached(town, log_file(town, card), *arguments))
    card.launched_at = time.time()
    write_card(town, card)
    return card.process


def is_detached_loop(process: ProcessId) -> bool:
    import psutil

    with suppress(psutil.Error):
        return _MODULE in psutil.Process(process.pid).cmdline()
    return not process.is_alive()  # It may have just ended, and then no signal is sent.


def end_loop_processes(processes: Sequence[ProcessId]) -> None:
    for process in processes:
        process.signal(signal.SIGTERM)
        process.signal(signal.SIGCONT)
    wait_for_end(processes, _GRACE)
    for process in processes:
        process.signal(signal.SIGKILL)
    wait_for_end(processes, _GRACE)


def end_detached(town: Town, rig: str | None = None) -> int:
    """End the detached loops and their workers, and return how many ran. Their cards stay."""
    cards = [card for card in all_cards(town, rig) if card.detached]
    running = [process for card in cards if (process := card.process)]
    end_loop_processes(running)
    for card in cards:
        end_workers(card.key)
    return len(running)


def forget(town: Town, card: Card, reason: str) -> None:
    """Take a loop off the town's list, so that it is neither shown nor restarted."""

    def note(db: Db) -> None:
        resolve_alerts(db, card.alert_prefix)
        record(db, "loop_stopped", f"{card.id}: {reason}", rig=card.rig, loop=card.id)

    remove_card(town, card)
    try_to_record(town, note)
