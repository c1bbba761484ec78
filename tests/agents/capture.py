"""Renews the transcripts and screens that `make test` reads. Run it after changing a version:

sh tests/agents/offline.sh .venv/bin/pytest tests/agents/capture*.py
"""

import json
import os
import time

from polecat._agents.interface import Activity, Delivery
from polecat._agents.turns import polecat_transcripts
from tests.agents import situations
from tests.agents.recording import rows_of, trimmed, what_shows, write_fixture
from tests.agents.seat import Seat
from tests.agents.steps import Hang, Say
from tests.support.waiting import until


def test_capture(cli, model, tmp):
    seat, moments = Seat(tmp, cli), {}

    def keep(name, activity, draft=False):
        def is_there():
            reading = seat.read()
            return (reading.activity, reading.draft) == (activity, draft)

        try:
            until(is_there)
            time.sleep(1)
            until(is_there)
        finally:
            print(name, seat.read(), *seat.look(), sep="\n")
        moments[name] = {"rows": len(_rows(seat))} | what_shows(seat)

    os.mkfifo(seat.place.sandbox / "fifo")
    model.script(situations.LONG_SILENT_TOOL, Hang(), Say("First answer.", tokens=5000))
    seat.start("[gt] Start the task.")
    keep("tool", Activity.TOOL)
    (seat.place.sandbox / "fifo").write_text("You've hit your usage limit. Try again at 3:00 PM.")
    keep("thinking", Activity.THINKING)
    assert seat.deliver("[gt from mayor] While busy.") == Delivery.QUEUED
    model.release()
    until(lambda: model.heard("While busy.") == 1)
    keep("idle", Activity.IDLE)
    assert seat.deliver("[gt] While idle.\n" + "More.\n" * 12) == Delivery.DELIVERED
    keep("idle again", Activity.IDLE)
    seat.keys("-l", "Use tabs, please.")
    keep("draft", Activity.IDLE, draft=True)
    model.script(situations.REFUSED)
    model.otherwise = situations.REFUSED
    seat.keys("Enter")
    keep("gave up", Activity.GAVE_UP)
    model.otherwise = situations.BAD_KEY
    assert seat.deliver("[gt] Carry on.") == Delivery.DELIVERED
    keep("bad key", Activity.DIALOG)
    model.otherwise = situations.needs_permission(tmp / "approved")
    assert seat.deliver("[gt] Carry on.") == Delivery.DELIVERED
    keep("dialog", Activity.DIALOG)
    if cli != "claude":
        seat.keys("Escape")
        keep("interrupted", Activity.IDLE)
        model.otherwise = situations.usage_limit(cli)
        assert seat.deliver("[gt] Carry on.") == Delivery.DELIVERED
        keep("limit", Activity.LIMIT)

    write_fixture(f"{cli}.jsonl", "\n".join(map(json.dumps, trimmed(_rows(seat)))), tmp)
    write_fixture(f"{cli}.json", json.dumps(moments, indent=0, ensure_ascii=False), tmp)


def _rows(seat):
    (transcript,) = polecat_transcripts(seat.place.state_dir)
    return rows_of(transcript)
