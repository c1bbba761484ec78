"""Starts each detached loop again whose process has ended while it had work to do."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from gastown._core.caller import MAYOR
from gastown._core.console.text import last_lines
from gastown._core.daemon.work import CycleContext
from gastown._core.errors import Busy
from gastown._core.ledger.alerts import raise_alert
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.rigs.lookup import all_rigs
from gastown._core.store.session import writing
from gastown._core.system.files import locked
from gastown._core.system.processes import ProcessId
from gastown._core.town import Town
from refinery._loop.rig.cards import Card, all_cards, read_card, write_card
from refinery._loop.rig.processes import drop_environment, forget, launch, log_file

_STABLE_AFTER = 60.0
_MOST_QUICK_RESTARTS = 5
_MOST_RESTARTS = 10
"""A step may take long to kill its process, as by filling the memory, and each try costs tokens."""


def keep_loops_running(town: Town, context: CycleContext) -> set[ProcessId]:
    """Return the processes of the detached loops, whose ends the Deacon should hear of."""
    cards, running = all_cards(town), set()
    parked = {rig.name for rig in all_rigs(town) if rig.parked} if cards else set()
    for card in cards:
        if process := card.process:
            running |= {process} if card.detached else set()
        elif card.is_orphaned:
            context.workers.start(f"loop {card.key}", partial(_drop, town, card))
        elif card.should_run and card.rig not in parked and not town.is_frozen(card.rig):
            context.workers.start(f"loop {card.key}", partial(_restart, town, card))
    return running


def quick_restarts_after(card: Card, now: float) -> int:
    """Count the restart that is due now. A loop's process resets the count by finishing a step."""
    return card.quick_restarts + 1 if 0 <= now - card.launched_at < _STABLE_AFTER else 1


def _restart(town: Town, seen: Card) -> float:
    with suppress(Busy), locked(Path(seen.lock_file), wait=0.1, what=f"loop {seen.id}"):
        card = read_card(town, seen.key)
        if card and card.should_run and not card.process and not town.down_file.exists():
            card.quick_restarts = quick_restarts_after(card, time.time())
            card.restarts += 1
            if card.quick_restarts > _MOST_QUICK_RESTARTS or card.restarts > _MOST_RESTARTS:
                _give_up(town, card)
            else:
                launch(town, card)
                with writing(town) as db:
                    reason = f"{card.id}: its process had ended, at the step {card.step}"
                    record(db, "loop_restarted", reason, rig=card.rig, loop=card.id)
            return 0.0
    return 1.0


def _give_up(town: Town, card: Card) -> None:
    errors = log_file(town, card)
    said = last_lines(errors.read_text(errors="replace"), 1) if errors.exists() else ""
    card.error = f"Its process keeps ending at the step {card.step}. {said}".strip()
    write_card(town, card)
    drop_environment(town, card)
    if alert := card.alert():
        with writing(town) as db:
            raise_alert(db, alert, rig=card.rig)


def _drop(town: Town, card: Card) -> None:
    folder = Path(card.lock_file).parent
    forget(town, card, f"{folder} is gone")
    if card.should_run:
        text = f"If it was moved, or its disk is not mounted, run `gt loop resume {card.id}` there."
        with writing(town) as db:
            send(db, MAYOR, f"Loop {card.id} cannot go on: {folder} is gone", text)
