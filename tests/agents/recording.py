"""Records what a real CLI writes and shows, cut down to what an adapter may read."""

import json
import re
import time
from pathlib import Path

from polecat._agents.clis.transcripts.index import load_record
from tests.agents.homes import INSTALLED

CAPTURED = Path(__file__).parents[1] / "polecat" / "agents" / "fixtures"
# The makers' own prompts, and nothing that an adapter reads.
_BULK = (
    "api-request",
    "file-history",
    "world_state",
    "token_usage_record",
    "last-prompt",
    "mode",
    "permission-mode",
    "atis-",
    "tools-used",
    "call-started",
)
_NOISE = re.compile(
    "uuid|parentUuid|turn_attribution|rate_limits|rendered|hookTextLead|description|metadata"
    "|internal_chat_message_metadata_passthrough|replacement_history|resultDisplay|hookInfos"
    "|preserved.*|permissionDecision|request.*|.*[eE]ffort|userType|entrypoint|gitBranch|slug"
    "|prompt(?:Id|_id|Cache.*)|output_tokens_details|server_tool_use|cache_creation|iterations"
    "|service_tier|inference_geo|speed|madeBy|apiBlockIndex|.*turn_id|turnP.*|sourceTool.*"
)
_LONGEST_TEXT = 320


class Recording:
    """A session as named moments, each with the rows and hook events that came since the last."""

    def __init__(self, seat, tmp):
        self.seat, self.tmp, self.began, self.moments, self._taken = seat, tmp, time.time(), {}, {}

    def keep(self, name):
        shown, home = what_shows(self.seat), self.tmp / "home"
        files = (
            *home.glob(".claude/projects/**/*.jsonl"),
            *home.glob(".codex/sessions/**/*.jsonl"),
            *home.glob(".gemini/tmp/**/*.jsonl"),
        )
        rows = {str(path.relative_to(home)): self._new(path) for path in sorted(files)}
        self.moments[name] = shown | {
            "at": round(time.time() - self.began, 1),
            "rows": {path: new for path, new in rows.items() if new},
            "hooks": self._new(self.tmp / "hooks.jsonl"),
        }

    def save(self, name):
        """One moment to a line, after a line that says how the session began."""
        session = load_record(self.seat.place.state_dir).sessions[0]
        lines = [{"began": self.began, "session": session}]
        lines += [{"name": name} | moment for name, moment in self.moments.items()]
        text = "\n".join(json.dumps(line, ensure_ascii=False, separators=",:") for line in lines)
        write_fixture(name, text, self.tmp)

    def _new(self, path):
        rows = rows_of(path) if path.exists() else []
        new, self._taken[path] = rows[self._taken.get(path, 0) :], len(rows)
        return trimmed(new)


def what_shows(seat):
    pane, screen = seat.look()
    return {
        "title": pane.title,
        "cursor": [pane.cursor_x, pane.cursor_y],
        "screen": [re.sub(r"(.)\1{24,}", r"\1" * 24, row) for row in screen.split("\n")],
    }


def write_fixture(name, text, tmp):
    text = text.replace(str(tmp), "/scratch").replace(tmp.name[3:], "scratch")
    for folder in (INSTALLED.resolve().parent, INSTALLED.parent):
        text = text.replace(str(folder), "/gt")
    (CAPTURED / name).write_text(text + "\n", encoding="utf-8")


def rows_of(transcript):
    rows = [json.loads(line) for line in transcript.read_text().split("\n")[:-1] if line]
    return [
        row
        for row in rows
        if not row.get("type", "").startswith(_BULK)
        and row.get("attachment", {}).get("type", "hook_").startswith(("hook_", "queued_"))
        and row.get("attachment", {}).get("type") != "hook_success"
        and row.get("payload", {}).get("type") != "thread_settings_applied"
    ]


def trimmed(value):
    if isinstance(value, dict):
        return {
            key: trimmed(part)
            for key, part in value.items()
            if not _NOISE.fullmatch(key) and part is not None
        }
    if isinstance(value, list):
        return [trimmed(part) for part in value]
    is_long = isinstance(value, str) and len(value) > _LONGEST_TEXT
    return value[:17] + "…" if is_long else value
