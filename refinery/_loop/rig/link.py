"""What a running loop tells its rig. A town that cannot be written to never stops the loop."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from gastown._core.caller import MAYOR, Caller
from gastown._core.console.text import one_line
from gastown._core.daemon.identity import DEACON
from gastown._core.daemon.notify import notify_all
from gastown._core.errors import GtError
from gastown._core.ledger.alerts import raise_alert, resolve_alerts
from gastown._core.ledger.events import record
from gastown._core.ledger.mail_dispatch import send
from gastown._core.ledger.mail_format import compose
from gastown._core.rigs.lookup import rig_here
from gastown._core.store.session import Db, try_to_record
from gastown._core.store.tables.spending import Spender
from gastown._core.system.processes import identify
from gastown._core.town import Town, find_town
from polecat._agents.interface import Tokens
from polecat._state.spending import record_tokens
from refinery._loop.answers import choices_of
from refinery._loop.definition.parse import JUDGMENTS
from refinery._loop.measure.metrics import describe
from refinery._loop.rig.cards import Card, add_card, read_card, remove_card, write_card
from refinery._loop.rig.processes import drop_environment, freezing_variables, save_environment
from refinery._loop.state import Entry, State
from refinery._loop.store import Store

_TICK = 0.2
_LONGEST_QUESTION = 4000
_EVENTS = {"wait": "loop_waits", "answer": "loop_answered"} | dict.fromkeys(JUDGMENTS, "loop_round")


class RigLink:
    def __init__(self, town: Town, rig: str) -> None:
        self.town, self.rig = town, rig
        self.variables = freezing_variables(town, rig)
        self.seconds_frozen = 0.0
        self.card: Card | None = None
        self._as_gt = town.acting_as(f"{rig}/loop")
        self._entries_told = 0
        self._alert_told: str | None = None

    @classmethod
    def find(cls, caller: Caller) -> "RigLink | None":
        """Link to the caller's rig. A polecat's loop gets none, as it is part of that polecat."""
        with suppress(GtError):
            if not caller.speaks_for_polecat and (rig := rig_here(town := find_town(caller))):
                return cls(town, rig.name)
        return None

    @property
    def is_frozen(self) -> bool:
        return self.town.is_frozen(self.rig)

    def join(self, state: State, store: Store, *, restarted: bool = False) -> None:
        """Put the loop on the town's list, as run by this process."""
        setup, caller = state.setup, self.town.caller
        setup.town = str(self.town.root)
        card = read_card(self.town, setup.job_id) if restarted else None
        place = (setup.checkout, str(store.lock_file(state.id)))
        goal = one_line(state.turns[0], 200)
        card = card or Card(setup.job_id, self.rig, state.id, goal, *place, caller.author)
        card.set_process(identify(os.getpid()))
        self.card, self._entries_told = card, len(state.journal)
        if restarted:
            return
        try:
            add_card(self.town, card)
            if setup.detach:
                save_environment(self.town, card, caller.env)
            else:
                drop_environment(self.town, card)
        except OSError as error:
            if setup.detach:
                raise
            caller.listener.warn(f"The town cannot show this loop: {error.strerror}.")
        card.detached = setup.detach
        self.event(*(("loop_resumed", "goes on") if state.journal else ("loop_started", goal)))

    def show(self, state: State) -> None:
        """Bring the card, the feed and the loop's alert up to date."""
        if not (card := self.card):
            return
        if (card.round, card.step) != (state.iterations, state.step):
            card.quick_restarts = card.restarts = 0
        card.round, card.max_rounds, card.kept = state.iterations, state.max_iterations, state.kept
        card.step, card.metrics = state.step, describe(state.previous, state.baseline)
        card.question = state.question.text[-_LONGEST_QUESTION:] if state.question else None
        card.choices = choices_of(state.question) if state.question else ""
        card.error, card.updated_at = state.error or None, time.time()
        card.waits_for, card.waits_until = state.waits_for or None, state.waits_until
        try:
            write_card(self.town, card)
        except FileNotFoundError:  # The loop was stopped, or its rig removed.
            self.card = None
            return
        except OSError:
            pass
        entries = [each for each in state.journal[self._entries_told :] if each.kind in _EVENTS]
        alert = fault.key if (fault := card.alert()) else ""
        if (entries or alert != self._alert_told) and not self._record(
            partial(_catch_up, card, entries), notifies=bool(alert)
        ):
            return
        self._entries_told, self._alert_told = len(state.journal), alert

    def step_back(self) -> None:
        """Note that this process no longer runs the loop."""
        if self.card:
            self.card.set_process(None)
            with suppress(OSError):
                write_card(self.town, self.card)
            if not self.card.should_run:
                drop_environment(self.town, self.card)

    def leave(self, news: str, *, mail: str | None = None) -> None:
        """Take a loop that has ended off the list. With `mail`, the Mayor is told in that text."""
        if not (card := self.card):
            return

        def note(db: Db) -> None:
            resolve_alerts(db, card.alert_prefix)
            record(db, "loop_ended", f"{card.id}: {news}", rig=self.rig, loop=card.id)
            if mail is not None:
                fields = {"Severity": "medium", "Rig": self.rig}
                send(db, MAYOR, one_line(f"Loop {card.id} {news}", 200), compose(fields, mail))

        self._record(note, notifies=mail is not None)
        remove_card(self.town, card)
        self.card = None

    def event(self, kind: str, text: str) -> None:
        if card := self.card:
            reason = f"{card.id}: {text}"
            self._record(lambda db: record(db, kind, reason, rig=self.rig, loop=card.id))

    def spend(self, loop_id: str, tokens: Tokens | None) -> None:
        record_tokens(self.town, self.rig, Spender.LOOP, loop_id, tokens)

    def wait_for_thaw(self) -> None:
        while self.is_frozen:
            time.sleep(_TICK)

    @contextmanager
    def counting_frozen_time(self) -> Iterator[None]:
        """Keep `seconds_frozen` current, since a freeze may come and go within one step."""
        done = threading.Event()

        def count() -> None:
            before = time.monotonic()
            while not done.wait(_TICK):
                now = time.monotonic()
                self.seconds_frozen += (now - before) * self.is_frozen
                before = now

        threading.Thread(target=count, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _record(self, change: Callable[[Db], object], *, notifies: bool = False) -> bool:
        if try_to_record(self._as_gt, change):
            return False
        # Daemons send the notices, but a loop may well run while they are down.
        if notifies and not DEACON.process(self.town):
            with suppress(GtError):
                notify_all(self._as_gt)
        return True


def _catch_up(card: Card, entries: list[Entry], db: Db) -> None:
    for entry in entries:
        lead = f"round {entry.iteration}, {entry.kind}: " if entry.kind in JUDGMENTS else ""
        reason = one_line(f"{card.id}: {lead}{entry.text}", 500)
        record(db, _EVENTS[entry.kind], reason, rig=card.rig, loop=card.id)
    alert = card.alert()
    resolve_alerts(db, card.alert_prefix, but=[alert.key] if alert else [])
    if alert:
        raise_alert(db, alert, rig=card.rig)
