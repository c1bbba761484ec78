"""Renews the recordings of what each CLI does over hours. `capture.py` says how to run it."""

import os
import re
import threading
import time

from polecat._agents.clis.base import SIGNAL
from polecat._agents.interface import Activity, Delivery
from tests.agents import situations
from tests.agents.recording import Recording
from tests.agents.seat import Seat
from tests.agents.steps import Call, Hang, Run, Say, Slowly, Write
from tests.support.waiting import until

_ANSWER = "\n\n".join(f"Reason {number} is that the schemas differ." for number in range(6))
_PLAN = "\n".join(["# Move it", *(f"- {number}" for number in range(55))])


def test_capture_long(cli, model, tmp, monkeypatch):
    logged = ["sh", "-c", f'(cat; echo) | tee -a {tmp}/hooks.jsonl | "$@"', "sh", *SIGNAL]
    if cli != "codex":
        monkeypatch.setattr(f"polecat._agents.clis.{cli}.SIGNAL", logged)
    session = Session(cli, model, Seat(tmp, cli, args=situations.NO_DIALOGS[cli]), tmp)
    try:
        session.repeat()
        session.stream()
        session.compact()
        session.ask()
        session.leave_things_running()
        session.clear()
    finally:
        print(session.seat.read(), *session.seat.look(), sep="\n")
    session.recording.save(f"{cli}-long.jsonl")


class Session:
    def __init__(self, cli, model, seat, tmp):
        self.cli, self.model, self.seat = cli, model, seat
        self.recording = Recording(seat, tmp)
        os.mkfifo(seat.place.sandbox / "fifo")
        seat.start("[gt] Start the task.")
        self.keep("begun", Activity.IDLE)

    def repeat(self):
        fails, file = situations.FAILING_TEST, self.seat.place.sandbox / "try.py"
        edit, revert = situations.EDIT_AND_REVERT
        self.turn(
            *[fails] * 4,
            self.kept_before("same failure", Write(file, "attempt = 1\n")),
            fails,
            self.kept_before("test after an edit", edit),
            *[revert, edit] * 2,
            revert,
            self.kept_before("edit and revert", Run("echo new")),
            *self._polls(),
            self.kept_before("polling", Say("I have tried.")),
        )
        self.keep("tried", Activity.IDLE)

    def stream(self):
        def hang_for_a_while():
            for name in ("hung", "still hung"):
                time.sleep(3)
                self.recording.keep(name)

        essay = Write(self.seat.place.sandbox / "essay.md", _ANSWER * 4)
        question = Say(f"{_ANSWER}\n\n{situations.QUESTION}")
        self.turn(
            self.watched("thought", Slowly(Run("echo decided"), 10, thinking=True)),
            self.watched("write", Slowly(essay, 10)),
            self.watched("answer", Slowly(question, 10, at_end=hang_for_a_while)),
        )
        self.keep("question", Activity.IDLE)

    def compact(self):
        def summarise(_):
            time.sleep(2)
            self.recording.keep("compacting")
            self.model.aside = situations.SUMMARY
            return situations.SUMMARY

        def fill(_):
            self.model.aside = self.model.aside if self.cli == "claude" else summarise
            return situations.fills_the_context(self.cli)

        after = self.kept_before("compacted", Say("There is room again.", tokens=9000))
        self.turn(fill, *[summarise] * (self.cli == "claude"), after)
        self.keep("after the compaction", Activity.IDLE)

    def ask(self):
        def write_plan(request):
            return Write(re.search(r"/\S+/plans/\S+\.md", request.text)[0], _PLAN)

        self.press(*["BTab"] * (self.cli == "codex"))
        self.turn(situations.asks_in_a_dialog(self.cli))
        self.keep("dialog", Activity.DIALOG)
        self.press("2")
        self.keep("answered", Activity.IDLE)
        if self.cli == "claude":
            self.turn(Call("EnterPlanMode", {}), write_plan, Call("ExitPlanMode", {}))
            self.keep("plan", Activity.DIALOG)
            self.press("Down", "Down", "Use tabs.", "Enter")
            self.keep("plan refused", Activity.IDLE)
            until(lambda: self.press("BTab") or "accept edits on" in self.seat.look()[1])
        self.press(*["BTab"] * (self.cli == "codex"))

    def leave_things_running(self):
        def answer(request):
            if "Survey it" not in request.heard_first:
                return Say("It is under way.")
            return Hang() if request.results else Run("echo surveyed")

        if self.cli == "claude":
            self.turn(situations.wake_up_in(3000), Say("I will look again later."))
            self.keep("wake-up", Activity.IDLE)
            self.turn(Call("ScheduleWakeup", {"stop": True}), situations.in_background("cat fifo"))
            until(lambda: self.seat.read().detail == "a background task")
            self.keep("background", Activity.TOOL)
        if self.cli != "gemini":
            self.model.otherwise = answer
            self.turn(situations.subagent(self.cli, "Survey it"))
            until(lambda: self.model.heard("surveyed") and self.seat.read().subagent)
            self.keep("subagent", Activity.THINKING)

    def clear(self):
        self.press("/clear", "Enter")
        until(lambda: self.seat.read().clears)
        time.sleep(4)
        self.recording.keep("cleared")
        self.turn(Say("I have it again."))
        time.sleep(4)
        self.recording.keep("told again")

    def _polls(self):
        def poll(request):
            session = re.search(r"session ID (\d+)", request.results[-1])[1]
            return Call("write_stdin", {"session_id": int(session), "yield_time_ms": 1000})

        if self.cli == "codex":
            return [Call("exec_command", {"cmd": "cat fifo", "yield_time_ms": 500}), poll, poll]
        return [Run(f"sleep {seconds}; date") for seconds in (0.5, 1, 2)]

    def turn(self, *steps):
        self.model.script(*steps)
        until(lambda: self.seat.deliver("[gt] Carry on.") == Delivery.DELIVERED, step=1)
        until(lambda: self.model.finished, 120)

    def press(self, *keys):
        for key in keys:
            self.seat.keys(key)
            time.sleep(1)

    def keep(self, name, activity):
        for _ in range(2):
            until(lambda: self.seat.read().activity == activity, 120)
            time.sleep(1)
        self.recording.keep(name)

    def kept_before(self, name, step):
        def answer(_):
            time.sleep(1)
            self.recording.keep(name)
            return step

        return answer

    def watched(self, name, step):
        """Keep two moments of a slow step."""

        def answer(_):
            for seconds, moment in ((4, name), (8, f"more {name}")):
                threading.Timer(seconds, self.recording.keep, [moment]).start()
            return step

        return answer
