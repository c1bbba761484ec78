"""The commands that an agent may run without being asked, by their first words."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from gastown._core.settings.schema import Settings
from gastown._core.settings.schema.agents import AgentSettings
from polecat._agents.clis.shell_line import simple_commands

# Not all of `gt`: an agent has no business with `gt config set` or `gt polecat nuke`.
GT_COMMANDS = (
    "gt done",
    "gt handoff",
    "gt escalate",
    "gt prime",
    "gt hook",
    "gt mail",
)
# Not `push`, which `gt done` does.
_GIT_VERBS = "add commit diff log merge mv rebase restore rm show stash status"
GIT_COMMANDS = tuple(f"git {verb}" for verb in _GIT_VERBS.split())

_READERS = "basename cat cd cmp cut diff dirname du echo grep head ls nl pwd realpath stat tail tr"
_GIT_READERS = "blame describe diff log ls-files ls-tree merge-base rev-list rev-parse show status"
READING_COMMANDS = (
    *_READERS.split(),
    "true",
    "wc",
    "which",
    "git branch --show-current",
    *(f"git {verb}" for verb in _GIT_READERS.split()),
)
"""These only read, whatever follows."""
READING_UNLESS = {
    "find": r"-(?:exec|ok|delete|fprint|fls)",
    "git grep": r"-[a-zA-Z]*O|--op",
    "rg": r"--(?:pre|hostname-bin)",
    "sort": r"-[a-zA-Z]*o|--(?:o|co)",
    "tree": r"-[a-zA-Z]*[oR]",
}
"""These only read, unless an argument starts like this."""
PRINTING_LINES = r"[0-9]+(?:,[0-9]+)?p"
"""The one script with which `sed -n` counts as reading. Others can write files and run programs."""

_TEST_RUNNER = re.compile(r"(?:.*/)?(?:(?:py|unit|vi|c)?test|jest|mocha|rspec|phpunit|tox|nox)")


def project_commands(settings: Settings) -> tuple[str, ...]:
    """The parts of the rig's set-up and test commands, which gt runs on the agent's work anyway."""
    lines = (settings.polecat.setup_command, settings.refinery.test_command)
    parts = (part for line in lines for part in _parts(line))
    return tuple(dict.fromkeys(shlex.join(_up_to_runner(words)) for words in parts))


def allowed_commands(settings: Settings, options: AgentSettings) -> tuple[str, ...]:
    """All that a polecat's agent may run, besides the commands that only read."""
    return (*GT_COMMANDS, *GIT_COMMANDS, *project_commands(settings), *options.allow)


def is_allowed(line: str, commands: Iterable[str], sandbox: Path) -> bool:
    """Whether each command of a shell line, run in `sandbox`, only reads or is in `commands`."""
    starts = [shlex.split(command) for command in (*commands, *READING_COMMANDS)]
    parts = simple_commands(line)
    return bool(parts) and all(_is_allowed(words, starts, sandbox) for words in parts or ())


def _is_allowed(words: list[str], starts: Sequence[list[str]], sandbox: Path) -> bool:
    match words:
        case ["cd", *folders]:
            return len(folders) == 1 and _is_inside(folders[0], sandbox)
        case ["git", "-C", folder, *rest] if _is_inside(folder, sandbox):
            words = ["git", *rest]
    if words[:2] == ["git", "--no-pager"]:
        words = ["git", *words[2:]]
    return any(words[: len(start)] == start for start in starts) or _only_reads(words)


def _only_reads(words: list[str]) -> bool:
    match words:
        case ["sed", "-n", script, *files] if re.fullmatch(PRINTING_LINES, script):
            return not any(file.startswith("-") for file in files)
        case ["uniq", *flags]:  # It would write to a second file.
            return all(re.fullmatch("-[a-z]+", flag) for flag in flags)
    acting = READING_UNLESS.get(words[0]) or READING_UNLESS.get(" ".join(words[:2]))
    return acting is not None and not any(re.match(acting, word) for word in words)


def _is_inside(folder: str, sandbox: Path) -> bool:
    if not folder.isprintable() or re.match(r"[-~]|.*[*?[]", folder):
        return False
    return Path(os.path.realpath(sandbox / folder)).is_relative_to(os.path.realpath(sandbox))


def _parts(line: str) -> list[list[str]]:
    """The simple commands of a line. Where some have other syntax, the rest still count."""
    plain = (part for part in line.split("&&") if re.fullmatch(r"[\w./:=@+ -]+", part))
    return simple_commands(line) or [part.split() for part in plain if part.strip()]


def _up_to_runner(words: list[str]) -> list[str]:
    """Drop a test runner's arguments, so that the agent may also run one test."""
    ends = (n for n, word in enumerate(words, 1) if _TEST_RUNNER.fullmatch(word))
    return words[: next(ends, None)]
