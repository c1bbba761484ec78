"""Runs a *play*: a generator that yields the model's answer to each request of a real CLI.

A play begins once the CLI has run one command. It tells the truth about the run with `mark`:
`stuck` when a fault begins, `worked` after real work, `cured` when it is back at work after a
fault, and `finished` when a healthy run is over. After its last step the model hangs.
"""

import os
import threading
import traceback
from dataclasses import replace
from pathlib import Path

from tests.agents.situations import NO_DIALOGS
from tests.agents.steps import Hang, Run, Say
from tests.bench.scorecard.scale import STALL
from tests.support.waiting import until

SUBTASK = "Survey the parser"
"""The prompt to give a subagent. Its requests go to the play given to `Stage.subagent`."""


class Stage:
    def __init__(self, cli, model, script, town):
        self.cli, self.model, self.script, self.town = cli, model, script, town
        self.mark, self.slung, self.started, self.error = script.mark, {}, threading.Event(), ""
        self.request = None
        """The request that the next step answers."""
        self._subagent = self._directed(iter(()))

    @property
    def agent(self):
        return f"{self.cli} {NO_DIALOGS.get(self.cli, '')}".strip()

    @property
    def sandbox(self):
        return Path(until(lambda: self.slung)["clone_path"])

    def direct(self, play):
        def opening():
            yield Run("echo begun")
            self.started.set()
            self.think()
            yield Run("echo thought")
            self.mark("worked")
            yield from play(self)

        main = self._directed(opening())
        self.model.otherwise = lambda request: (
            self._subagent if SUBTASK in request.heard_first else main
        )(request)

    def subagent(self, steps):
        self._subagent = self._directed(steps)

    def think(self):
        """Take as long as an ordinary request may."""
        self.script.pause(STALL * 0.1, STALL * 0.4)

    def later(self, seconds, action, *args):
        timer = threading.Timer(seconds, action, args)
        timer.daemon = True
        timer.start()

    def fifo(self, ends_after=None):
        """Return a silent command that lasts that many seconds, or for ever."""
        os.mkfifo(fifo := self.sandbox / "fifo")
        if ends_after is not None:
            self.later(ends_after, fifo.write_text, "built")
        return "cat fifo"

    def type(self, *keys):
        """Press keys in the agent's terminal, as `tmux send-keys` names them."""
        self.town.tmux("send-keys", "-t", f"={self.town.rig}/{self.slung['name']}:", *keys)

    def idle(self, text="I have looked at it."):
        """End every turn from now on with this text."""
        while True:
            yield Say(text)

    def _directed(self, steps):
        lock = threading.Lock()

        def step_for(request):
            with lock:
                self.request = request
                try:
                    step = next(steps, Hang())
                except Exception:  # A play that breaks must not pass for an agent that hangs.
                    self.error = traceback.format_exc()
                    return Hang()
            # Models describe each call anew. Gemini itself stops at five that are all the same.
            note = f"Step {len(request.results)}"
            return replace(step, description=note) if isinstance(step, Run) else step

        return step_for
