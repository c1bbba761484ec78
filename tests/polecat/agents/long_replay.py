"""Plays a recorded session to its adapter, with its hook events and on its own clock."""

import json
import re
import time
from datetime import UTC, date, datetime
from unittest import mock

from gastown._core.tmux.pane import Pane
from polecat._agents.clis.hooks import answer_hook, changing_signals
from tests.polecat.agents.replay import FIXTURES, Replay


class LongReplay:
    def __init__(self, tmp, cli):
        self.launched = launched = Replay(tmp, cli)
        self.place, self.began = launched.place, time.time()
        head, _, text = (FIXTURES / f"{cli}-long.jsonl").read_text("utf-8").partition("\n")
        recorded = json.loads(head)
        shift = self.began - recorded["began"]

        def shifted(found):
            moment = datetime.fromisoformat(found[0]).timestamp() + shift
            return datetime.fromtimestamp(moment, UTC).isoformat()

        text = re.sub(r'(?<="timestamp":")[^"]+', shifted, text)
        text = re.sub(r'(?<="next_fire_at":)\d+', lambda at: str(int(at[0]) + shift * 1000), text)
        text = re.sub(r"(?<=sessions/)\d+/\d+/\d+", f"{date.today():%Y/%m/%d}", text)
        text = text.replace(recorded["session"], launched.session)
        text = text.replace(recorded["session"][:8], launched.session[:8])
        self._ahead = [json.loads(line) for line in text.replace("/scratch", str(tmp)).splitlines()]
        self.moment = None

    def play_to(self, name, later=0.0):
        """Return the reading at that moment, or `later` seconds on if nothing more happens."""
        while not self.moment or self.moment["name"] != name:
            self.moment = self._ahead.pop(0)
            self._write(self.moment)
        self.now = self.began + self.moment["at"] + later
        x, y = self.moment["cursor"]
        shown = {"title": self.moment["title"], "cursor_x": x, "cursor_y": y}
        pane = Pane(**dict.fromkeys(Pane._fields) | shown | {"last_output": self.now - 10})
        with mock.patch("polecat._agents.clis.agent.time", time=lambda: self.now):
            return self.launched.agent.read(self.place, pane, "\n".join(self.moment["screen"]))

    def _write(self, moment):
        for name, rows in moment["rows"].items():
            path = self.launched.home / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.writelines(f"{json.dumps(row)}\n" for row in rows)
        with changing_signals(self.place.state_dir) as state:
            for event in moment["hooks"]:
                answer_hook(state, event, self.began + moment["at"])
