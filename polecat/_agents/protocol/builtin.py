"""The protocol agents that gt knows by name. Any other needs only `agents.<name>.acp`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ProtocolCli:
    package: str = ""
    """Its name on npm."""
    args: tuple[str, ...] = ()
    """What makes it speak the protocol."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Set unless the person has set them."""
    model_flag: str = ""
    """Without one, the model is chosen through the protocol."""
    login: str = "Log in with the agent's own command."
    question_args: tuple[str, ...] = ()
    question_env: Mapping[str, str] = field(default_factory=dict)
    """With `question_args`, what takes away its tools and memory for a comparator's question."""
    mode: tuple[str, str] | None = None
    """The flag and value that make it ask, unless the person gives that flag or a `mode_rivals`."""
    mode_rivals: tuple[str, ...] = ()
    sums_turns: bool = False
    """The tokens that it reports for a turn are those of every turn since it started."""
    notices_as_replies: bool = False
    """Its own notices and errors come as replies that start with `Info: ` or `Error: `."""
    failed_request: str = ""
    """A pattern for the line of its error output that tells of a request that it will retry."""


_ASK = {"*": "ask"}
# Left to itself it runs any command. A subagent's dialog is never passed on, and it would hang.
_OPENCODE_PERMISSIONS = {"bash": _ASK, "edit": _ASK, "webfetch": "ask", "task": "deny"}
# Without `tool_search` and `tool_call` it would offer many more. Any call ends its run.
_QWEN_TOOLS = """agent edit enter_plan_mode exit_plan_mode get_goal glob grep_search list_agents
notebook_edit read_file run_shell_command skill update_goal write_file"""

BUILT_IN = {
    "opencode": ProtocolCli(
        "opencode-ai",
        ("acp",),
        env={
            "OPENCODE_PERMISSION": json.dumps(_OPENCODE_PERMISSIONS),
            # For a title that nobody sees, it would send each first prompt to the model twice.
            "OPENCODE_CONFIG_CONTENT": json.dumps({"agent": {"title": {"disable": True}}}),
            # Only its log tells of a usage limit.
            "OPENCODE_PRINT_LOGS": "1",
            "OPENCODE_LOG_LEVEL": "ERROR",
        },
        failed_request=(
            r'timestamp=\S+ level=ERROR run=\S+ message="stream error" .*? small=false .*?'
            r' error\.error="(?:AI_\w+: )?(?P<words>.*)"'
        ),
        login="Run `opencode auth login`.",
        question_args=("--pure",),
        question_env={
            "OPENCODE_PERMISSION": json.dumps({"*": "deny"}),
            "OPENCODE_DISABLE_CLAUDE_CODE": "1",
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        },
    ),
    "copilot": ProtocolCli(
        "@github/copilot",
        ("--acp",),
        model_flag="--model",
        login="Run `copilot login`.",
        question_args=(
            "--available-tools=none",
            "--no-custom-instructions",
            "--disable-builtin-mcps",
        ),
        sums_turns=True,
        notices_as_replies=True,
    ),
    "qwen": ProtocolCli(
        "@qwen-code/qwen-code",
        # That tool's answer does not fit in the protocol. Without it, the question comes as text.
        ("--acp", "--exclude-tools=ask_user_question"),
        model_flag="--model",
        login="Run `qwen` and log in.",
        question_args=(
            "--safe-mode",
            "--max-tool-calls=0",
            *(f"--exclude-tools={tool}" for tool in _QWEN_TOOLS.split()),
        ),
        # Its own default spends tokens on asking a model about each command.
        mode=("--approval-mode", "default"),
        mode_rivals=("--yolo", "-y"),
    ),
}
