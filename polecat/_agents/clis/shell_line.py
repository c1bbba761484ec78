"""Splits a shell line into its simple commands, if that is all there is to it."""

import re
import shlex

LONGEST_LINE = 100_000
# How agents pass a commit message of several lines. With its delimiter quoted, it is plain text.
_MESSAGE = re.compile(r"\"\$\(cat <<'(\w+)'\n(?:(?!\1\b)[^\n]*+\n)*+\1\n\s*\)\"")
_DISCARD = re.compile(r"(?:[12]?>&[12]|[12&]?> ?/dev/null)(?=[\s;&|]|\Z)")
_SEPARATOR = re.compile(r"&&|\|\||[;|\n]")
_BLANK = re.compile(r"(?:[ \t]|\\\n)+")
# A `$` passes only where it expands nothing, as at the end of a regular expression.
_WORD = re.compile(
    r"""(?!\#)(?:[^\s'"\\$`;&|<>(){}]|\\.|'[^']*'|"(?:[^"\\$`]|\\.|\$(?=["|)\\ ](?!\n)))*+")++"""
)


def simple_commands(line: str) -> list[list[str]] | None:
    """Return the words of each command that `&&`, `||`, `;`, `|` or a new line joins.

    Return None if the line has any other syntax, such as a variable, a substitution, a background
    job or a redirection to a file, since its words then do not tell what it does.
    """
    if len(line) > LONGEST_LINE:
        return None
    commands: list[list[str]] = [[]]
    at = 0
    while at < len(line):
        if found := _BLANK.match(line, at) or _DISCARD.match(line, at):
            if found[0].startswith("\\") and line[at - 1 : at].strip():
                return None  # The shell would join the two halves into one word.
        elif found := _SEPARATOR.match(line, at):
            commands.append([])
        elif found := _MESSAGE.match(line, at):
            commands[-1].append(found[0])
        elif found := _WORD.match(line, at):
            commands[-1] += shlex.split(found[0])
        else:
            return None
        at = found.end()
    return [words for words in commands if words]
