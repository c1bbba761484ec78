"""Which tool calls need no dialog. It saves the person's time, and is no security boundary."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from polecat._agents.protocol.calls import Call
from polecat._agents.protocol.plan import Plan
from polecat._agents.protocol.shell import Command, commands_in

_READERS = (
    "basename cat cmp comm cut diff dirname du echo egrep false fgrep find grep head ls nl "
    "printf pwd readlink realpath rg sleep sort stat tail tr true wc which"
)
_GIT_READERS = "blame describe grep ls-files ls-tree merge-base rev-list rev-parse shortlog"
_READING = [
    *_READERS.split(),
    *(f"git {verb}" for verb in _GIT_READERS.split()),
    "git branch --show-current",
]
# The options with which one of the commands that gt allows writes a file or runs a program.
_DOES_MORE = {
    "find": re.compile(r"-(?:exec|ok|delete|fprint|fls)"),
    "git diff": re.compile(r"--output"),
    "git grep": re.compile(r"-\w*O|--op"),
    "git log": re.compile(r"--output"),
    "git rebase": re.compile(r"-\w*x|--ex"),
    "git show": re.compile(r"--output"),
    "printf": re.compile(r"-v"),
    "rg": re.compile(r"--pre|--hostname-bin"),
    "sort": re.compile(r"-\w*o|--o|--co"),
}
_PRINTS_LINES = re.compile(r"sed -n [\d,$]+p(?: [^-\s]\S*)*|uniq(?: -[cdiu]+)*")
_EXPANDS = re.compile(r"[$*?\[]|^[~-]")
_MOST_FOLDERS = 32


def is_allowed(call: Call, plan: Plan, sandbox: Path) -> bool:
    if plan.no_tools or plan.bypass:
        return not plan.no_tools
    with suppress(OSError, ValueError):  # A path that no file can have.
        return _is_harmless(call, plan, sandbox.resolve())
    return False


def _is_harmless(call: Call, plan: Plan, sandbox: Path) -> bool:
    paths = [_real(sandbox, os.path.expanduser(path)) for path in call.paths]
    if call.kind == "execute":
        folder = _real(sandbox, os.path.expanduser(call.folder))
        return folder.is_relative_to(sandbox) and _may_run(call.command, plan, sandbox, folder)
    if call.kind in ("edit", "delete", "move"):
        return bool(paths) and all(_may_write(path, sandbox) for path in paths)
    if call.kind in ("read", "search"):
        places = [sandbox, *(Path(place).resolve() for place in plan.readable)]
        return bool(paths) and all(any(map(path.is_relative_to, places)) for path in paths)
    return call.kind == "think"


def _may_run(line: str, plan: Plan, sandbox: Path, folder: Path) -> bool:
    if not (commands := commands_in(line)):
        return False
    folders = {folder}  # A `cd` may fail or be skipped, so each earlier folder stays possible.
    for command in commands:
        if not _writes_inside(command, folders, sandbox):
            return False
        match command.words:
            case ["cd", target] if not _EXPANDS.search(target) and len(folders) < _MOST_FOLDERS:
                folders |= {_real(each, target) for each in folders}
                if not all(each.is_relative_to(sandbox) for each in folders):
                    return False
            case words if not _is_listed(words, plan):
                return False
    return True


def _writes_inside(command: Command, folders: set[Path], sandbox: Path) -> bool:
    return all(
        not _EXPANDS.search(file) and _may_write(_real(folder, file), sandbox)
        for file in command.written
        for folder in folders
        if file != "/dev/null"
    )


def _is_listed(words: list[str], plan: Plan) -> bool:
    if words[:2] == ["git", "--no-pager"]:
        words = ["git", *words[2:]]
    for allowed in (*plan.commands, *_READING):
        start, options = shlex.split(allowed), _DOES_MORE.get(allowed)
        if (
            start
            and words[: len(start)] == start
            and not (options and any(map(options.match, words)))
        ):
            return True
    is_plain = not any(re.search(r"\s", word) for word in words)
    return is_plain and bool(_PRINTS_LINES.fullmatch(" ".join(words)))


def _may_write(path: Path, sandbox: Path) -> bool:
    """Git's own files name programs that it runs."""
    if path == sandbox or not path.is_relative_to(sandbox):
        return False
    return ".git" not in map(str.lower, path.relative_to(sandbox).parts)


def _real(folder: Path, path: str) -> Path:
    return Path(os.path.realpath(folder / path))
