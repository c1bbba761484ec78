"""Splits a shell line into its commands, if it is plain enough to know what would run."""

import re
import shlex
from dataclasses import dataclass, field

_LONGEST = 100_000
_VARIABLE = r"\$(?:\w+|\?|\{\w+\})"
_WORD = (
    rf"""(?:[^\s'"\\$`;&|<>(){{}}]|\{{\}}|\\[^\n]|'[^']*+'|{_VARIABLE}"""
    rf"""|"(?:[^"\\$`]|\\[^\n]|{_VARIABLE}|\$(?="))*+")++"""
)
_TOKEN = re.compile(
    r"[ \t]+|\\\n(?=[ \t])|(?<=[ \t])\\\n|[12]?>&[12](?=[\s;&|]|\Z)|(?P<end>&&|\|\||[;|\n])"
    rf"|(?:[12&]?>>?)[ \t]*(?P<written>{_WORD})|<[ \t]*(?!/dev/(?:tcp|udp)){_WORD}"
    rf"|(?!#)(?P<word>{_WORD})"
)
# How models pass a commit message of several lines. With its mark quoted, it is only text.
_MESSAGE = re.compile(r""""\$\(cat <<'(\w+)'\n(?:(?!\1)[^\n]*\n)*+\1\n[ \t]*\)\"""")


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    """The files that its output is sent to."""


def commands_in(line: str) -> list[Command] | None:
    """Return None for a substitution, a subshell, a background job or anything else unknown."""
    if len(line) > _LONGEST or "\0" in line:
        return None
    commands, position = [Command()], 0
    while position < len(line):
        if found := _MESSAGE.match(line, position):
            commands[-1].words.append("text")
        elif not (found := _TOKEN.match(line, position)):
            return None
        elif found["end"]:
            commands.append(Command())
        elif found["written"]:
            commands[-1].written += shlex.split(found["written"])
        elif found["word"]:
            commands[-1].words += shlex.split(found["word"])
        position = found.end()
    return [command for command in commands if command.words or command.written]
