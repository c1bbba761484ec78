"""Splits a shell line into its simple commands, if that is all there is to it."""

import re
import shlex
from collections.abc import Iterable

LONGEST_LINE = 100_000
# How agents pass a commit message of several lines. With its delimiter quoted, it is plain text.
_MESSAGE = re.compile(r"\"\$\(cat <<'(\w+)'\n((?:(?!\1\b)[^\n]*+\n)*+)\1\n\s*\)\"(?![^\s;&|])")
# To `sh`, `&>` starts a background job, and the words after it are a new command.
_DISCARD = re.compile(
    r"(?:[12]?>&[12]|[12]?> ?/dev/null)(?=[\s;&|]|\Z)|&> ?/dev/null(?= *(?:[\n;&|]|\Z))"
)
_SEPARATOR = re.compile(r"&&|\|\||[;|\n]")
_BLANK = re.compile(r"(?:[ \t]|\\\n)+")
# A `$` passes only where it expands nothing, as at the end of a regular expression.
_WORD = re.compile(
    r"""(?!\#)(?:[^\s'"\\$`;&|<>(){}]|\\.|'[^']*'|"(?:[^"\\$`]|\\.|\$(?=["|)\\ ](?!\n)))*+")++"""
)
_ANY_WORD = r"""(?!#)(?:[^\s'"\\`;&|(){}]|>&|\\.|'[^']*'|"(?:[^"\\`]|\\.)*+")++"""
_KEYWORD = re.compile(r"(?:if|for|while|until|case)$")


def as_written(line: str) -> list[list[str]]:
    """Return the words of each command of a line, with their quotes and variables.

    A line that cannot be taken apart, such as a loop, is returned as one word.
    """
    commands: list[list[str]] = [[]]
    for separator, word, other in re.findall(rf"({_SEPARATOR.pattern})|({_ANY_WORD})|(\S)", line):
        if other or (not commands[-1] and _KEYWORD.match(word)) or word.startswith("<<"):
            return [[line]]
        if separator:
            commands.append([])
        else:
            commands[-1].append(word)
    return [words for words in commands if words]


def simple_commands(line: str, known: Iterable[str] = ()) -> list[list[str]] | None:
    """Return the words of each command that `&&`, `||`, `;`, `|` or a new line joins.

    Return None if the line has any other syntax, such as a variable, a substitution, a background
    job or a redirection to a file, since its words then do not tell what it does. A
    command that starts with one of the `known` texts has that as its first word, whatever is in it.
    """
    if len(line) > LONGEST_LINE:
        return None
    commands: list[list[str]] = [[]]
    texts = "|".join(map(re.escape, sorted(known, key=len, reverse=True))) or "(?!)"
    at, start = 0, re.compile(rf"(?:{texts})(?=[\s;&|]|\Z)")
    while at < len(line):
        if not commands[-1] and (found := start.match(line, at)):
            commands[-1].append(found[0])
        elif found := _BLANK.match(line, at) or _DISCARD.match(line, at):
            if found[0].startswith("\\") and line[at - 1 : at].strip():
                return None  # The shell would join the two halves into one word.
        elif found := _SEPARATOR.match(line, at):
            commands.append([])
        elif found := _MESSAGE.match(line, at):
            # Joined to another word, it could be part of a flag.
            if line[at - 1 : at].strip() and not line.endswith(("-m", "--message="), 0, at):
                return None
            commands[-1].append(found[2].rstrip("\n"))
        elif found := _WORD.match(line, at):
            commands[-1] += shlex.split(found[0])
        else:
            return None
        at = found.end()
    return [words for words in commands if words]
