"""What of a tool's result counts when it is compared with an earlier one."""

import re

from gastown._core.console.text import last_lines

_LONG_RESULT = 4000
_NUMBER = r"(?=[a-f]*\d)[\da-f]{6,}\b|0x[\da-f]+"
_TEMPORARY = r"/(?:tmp|var/folders)/\S+"
_VARIES = re.compile(
    rf"\d[\d.]* ?(?:[nµm]?s|m|secs?|seconds?|min)(?![a-z])|\d+(?::\d\d)+[.,\d]*|{_NUMBER}"
    rf"|{_TEMPORARY}"
)
# A failure is the same one whatever it counts: attempts, ports, seeds or process ids.
_VARIES_IN_A_FAILURE = re.compile(rf"{_NUMBER}|\d+|{_TEMPORARY}")
_NAMES_AN_ERROR = re.compile(r"(?im)^(?:E +)?[\w.]*(?:error|exception)(?:\[\w+\])?: .*")
_NAMES_A_FAILED_TEST = re.compile(r"(?m)^(?:--- )?FAIL(?:ED)?\b.*")
# The CLIs save a long result, or the output of a background command, under a new name each time.
BACKGROUND_OUTPUT = re.compile(r"/tasks/\w+\.output")
_SAVED = re.compile(rf"{BACKGROUND_OUTPUT.pattern}|/tool-(?:results|outputs)/[\w./-]+")


def without_saved_names(text: str) -> str:
    return _SAVED.sub("/…", text)


def essence(output: str, *, failed: bool, of_command: bool) -> str:
    """Return a result without what differs on every run."""
    whole = ""
    if len(output) > _LONG_RESULT:
        # A command sums up at its ends, but a page or a file has the same ends whatever it holds.
        whole = "" if failed or of_command else _without_figures(output)
        output = _ends(output)
    return (_VARIES_IN_A_FAILURE if failed else _VARIES).sub(
        "", without_saved_names(output)
    ) + whole


def telling_line(output: str) -> str:
    """The very last line is often only that of `make` or of a test runner's summary."""
    output = output[-_LONG_RESULT:]
    named: list[str] = _NAMES_AN_ERROR.findall(output)
    return named[-1] if named else last_lines(output, 1)


def reported_failure(output: str) -> str:
    """Return the last line that names an error, or else a failed test, or nothing."""
    output = output[-_LONG_RESULT:]
    named: list[str] = _NAMES_AN_ERROR.findall(output) or _NAMES_A_FAILED_TEST.findall(output)
    return named[-1] if named else ""


def _ends(output: str) -> str:
    """Whole lines where they fit, since a number with one digit more would move a cut."""
    lines = output.splitlines()
    del lines[20:-30]
    width = max(200, _LONG_RESULT // len(lines))
    return "\n".join(line[:width] for line in lines)


def _without_figures(text: str) -> str:
    """Cruder than the patterns, which would take milliseconds on a long text."""
    return text.encode(errors="replace").translate(None, b"0123456789abcdef").decode()
