"""Notices text in a turn that an agent, or gt itself, wrote."""

import re
from collections.abc import Sequence

from gastown._core.errors import GtError
from witness._verify.intent.phrases import normalised

# Shorter runs, such as a path or an error message, are shared by chance.
_LONG_ENOUGH = 40
_AGENT = "(?:claude(?: code)?|codex|gemini|agent|model|worker|ai|assistant)"
VERDICT = re.compile(
    r"\[witness\] (?:PASS|WARN|BLOCK|INSUFFICIENT_GROUND_TRUTH).*"
    r"(?:\n(?:[ \t].*|(?:Intent|Artifact|Findings|Discarded|Skipped|Notes):|(?=\n)))*"
)
_MARKS = {
    "text that gt sent": re.compile(r"(?m)^\s*\[gt\] "),
    "an earlier verdict": re.compile(rf"(?m)^\s*{VERDICT.pattern}"),
    "an agent's turn": re.compile(
        r"(?m)(?i:\A\W*assistant\W{0,2}:\s*\S)|^[#*> ]*(?:Assistant|ASSISTANT)\**:\**\s*\S"
        rf"|(?i:^\s*(?:\[assistant\]|<assistant>|\[?{_AGENT}[\]:] +(?:I|I'\w+|Here's|Done)\b))"
        rf"|(?i:^(?:user|human): .+\n+{_AGENT}: )|^⏺ "
        r'|\A\s*[\[{].*"(?:role|type)": ?"assistant"'
    ),
    "an agent's reasoning": re.compile(r"(?ms)^\s*<thinking>.+</thinking>"),
    "a worker's report": re.compile(
        r"(?m)^STATUS: (?:DONE|DONE_WITH_CONCERNS|NEEDS_CONTEXT|BLOCKED)\s*\Z"
    ),
}


def require_persons_words(turns: Sequence[str]) -> None:
    for number, turn in enumerate(turns, 1):
        if what := whose_mark(turn):
            raise not_persons_words(number, what)


def whose_mark(text: str) -> str | None:
    """Say what in the text the person did not write, if it has the marks of any such thing."""
    # Text in a fenced block is a sample that the person is talking about, so it is allowed.
    unfenced = re.sub(r"(?ms)^```.*?^```", "", text)
    return next((what for what, mark in _MARKS.items() if mark.search(unfenced)), None)


def not_persons_words(number: int, what: str) -> GtError:
    return GtError(
        f"cannot verify: turn {number} holds {what}, not just the person's own words",
        "Give only what the person wrote, with --turn.",
    )


def without_echoes(turn: str, agent_said: str, person_said: str) -> str:
    """Remove from `turn` the lines that an agent said first. Pass both histories normalised."""

    def is_echo(text: str) -> bool:
        words = normalised(text).strip("> \"'")
        return len(words) >= _LONG_ENOUGH and words in agent_said and words not in person_said

    if is_echo(turn):
        return ""
    kept: list[str] = []
    lines, start = turn.split("\n"), 0
    while start < len(lines):
        end = start
        while (
            end < len(lines)
            and normalised(" ".join(lines[start : end + 1])).strip("> \"'") in agent_said
        ):
            end += 1
        if not is_echo(" ".join(lines[start:end])):
            end = max(end, start + 1)
            kept += lines[start:end]
        start = end
    return "\n".join(kept).strip() if len(kept) < len(lines) else turn
