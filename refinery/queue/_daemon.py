"""The Refinery."""

from gastown._daemon.identity import Daemon
from gastown._daemon.work import Plan, Turn
from gastown._mail.office import handle_mail
from gastown._town import Town


class Refinery:
    def __init__(self, town: Town, daemon: Daemon) -> None:
        self._town, self._daemon = town, daemon

    def cycle(self, turn: Turn) -> Plan:
        # The mail has done its work by waking us: the queue is in the database.
        handle_mail(self._town, self._daemon.address, {"MERGE_READY": lambda *_: None})
        return Plan()


def make_work(town: Town, daemon: Daemon) -> Refinery:
    return Refinery(town, daemon)
