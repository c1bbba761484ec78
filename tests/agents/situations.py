"""What makes each CLI open a dialog, or meet an error."""

import re
import time

from tests.agents.homes import PROTOCOL_CLIS
from tests.agents.steps import Call, Fail, Run, Say

REFUSED = Fail(400, {"type": "invalid_request_error", "message": "no such model"})
BAD_KEY = Fail(401, {"type": "authentication_error", "message": "API key not valid"})


def needs_permission(file):
    """Claude has been set to ask before `cp`; the others ask as they come."""
    return Run(f"cp README.md {file}", escalate=True)


def reads(cli, path):
    """Codex has no tool for it, and uses its shell."""
    name, argument = {
        "claude": ("Read", "file_path"),
        "opencode": ("read", "filePath"),
        "copilot": ("view", "path"),
    }.get(cli, ("read_file", "file_path"))
    return Call(name, {argument: str(path)})


LONG_SILENT_TOOL = Run("cat fifo")
"""It lasts until the file `fifo` is written to, and needs no permission."""


def keep_waiting(request):
    """Codex returns from a command after 30 s, and its models then ask to wait for the rest."""
    if running := re.search(r"running with session ID (\d+)", request.results[-1]):
        return Call("write_stdin", {"session_id": int(running[1]), "yield_time_ms": 300_000})
    return Say("It has ended.")


FAILING_TEST = Run("date '+1 failed in 0.%Ns, at %T'; exit 1")
EDIT_AND_REVERT = Run("sed -i.bak 's/^/# /' README.md"), Run("mv README.md.bak README.md")
NO_DIALOGS = {
    # Claude's auto mode would ask its maker's server.
    "claude": "--permission-mode acceptEdits --allowedTools=Bash",
    "codex": "",
    "gemini": "--approval-mode yolo",
}
"""Arguments with which a CLI runs any command without asking. The others need a setting."""

SUMMARY_WORDS = "The work so far"
_SUMMARY = f"{SUMMARY_WORDS}. {'It has read the handler. ' * 8}"
SUMMARY = Say(f"<summary><state_snapshot>{_SUMMARY}</state_snapshot></summary>")
"""In the tags that Claude and Gemini ask for."""


def fills_the_context(cli):
    """After this the CLI compacts: Claude at 40% of its window, Gemini at 50% and Codex at 90%."""
    return Run("echo full", tokens=250_000 if cli == "codex" else 600_000)


def in_background(command):
    return Call("Bash", {"command": command, "run_in_background": True})


def wake_up_in(seconds):
    """Claude waits at least a minute, and then until a minute begins."""
    return Call("ScheduleWakeup", {"delaySeconds": seconds, "reason": "CI", "prompt": "Check CI."})


def subagent(cli, prompt):
    if cli == "codex":
        return Call("spawn_agent", {"message": prompt}, namespace="multi_agent_v1")
    name, more = {
        "claude": ("Agent", {}),
        "copilot": ("task", {"name": "survey", "agent_type": "general-purpose"}),
        "qwen": ("agent", {"run_in_background": False}),
    }[cli]
    return Call(name, {"description": "survey", "prompt": prompt, **more})


QUESTION = "Which database should the migration run against?"


def asks_in_a_dialog(cli):
    """Codex can do so only in its plan mode."""
    options = [{"label": name, "description": "A database"} for name in ("Postgres", "SQLite")]
    name, more = {
        "claude": ("AskUserQuestion", {"multiSelect": False}),
        "codex": ("request_user_input", {"id": "database"}),
        "gemini": ("ask_user", {"type": "choice"}),
    }[cli]
    asked = {"question": QUESTION, "header": "Database", "options": options}
    return Call(name, {"questions": [asked | more]})


def usage_limit(cli):
    """Claude shows a usage limit only to a subscription, which cannot be scripted."""
    if cli == "codex":
        error = {"type": "usage_limit_reached", "plan_type": "plus", "code": "usage_limit_reached"}
        return Fail(429, error | {"resets_at": int(time.time()) + 3600})
    if cli == "qwen":  # As Alibaba's plans word it.
        reset = time.strftime("%m-%d %H:%M:%S UTC", time.gmtime(time.time() + 3600))
        words = f"Your 5-hour quota has been exhausted. The quota will reset at {reset}."
        return Fail(429, {"code": "insufficient_quota", "message": words})
    if cli in PROTOCOL_CLIS:
        error = {"type": "usage_limit_reached", "message": "Usage limit reached. Try again in 1h."}
        return Fail(429, error, {"retry-after": 3600})
    kinds = "type.googleapis.com/google.rpc."
    details = [
        {
            "@type": f"{kinds}ErrorInfo",
            "reason": "QUOTA_EXHAUSTED",
            "domain": "cloudcode-pa.googleapis.com",
        },
        {"@type": f"{kinds}RetryInfo", "retryDelay": "3600s"},
    ]
    return Fail(429, {"message": "Quota", "status": "RESOURCE_EXHAUSTED", "details": details})
