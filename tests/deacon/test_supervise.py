"""When the Deacon takes a daemon for frozen."""

import os
import time
from unittest import mock

from deacon._supervise import Supervisor
from gastown._daemon.identity import Daemon
from gastown._daemon.work import Turn
from gastown._processes import identify
from gastown._settings.schema import Settings


def test_a_shorter_patrol_interval_counts_only_from_when_it_is_set(town):
    witness = Daemon("witness", "shop")
    witness.lock_file(town.town).parent.mkdir(exist_ok=True)
    witness.lock_file(town.town).write_text(str(identify(os.getpid())))
    supervisor = Supervisor(town.town)

    def is_replaced_after(seconds):
        began, workers = time.monotonic(), mock.Mock()
        watch = mock.Mock(seen_since=lambda then: seconds if then < began else 0)
        supervisor.check(Turn(Settings(), False, watch, workers))
        return workers.start.called

    assert not is_replaced_after(0) and not is_replaced_after(200)
    town.set(witness__patrol_interval="1s")
    assert not is_replaced_after(200)
    assert is_replaced_after(30)
