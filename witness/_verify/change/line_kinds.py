"""Tells code, configuration and data from comments, docstrings and prose."""

import ast
import io
import re
import tokenize
import warnings
from bisect import bisect_right
from collections import defaultdict
from enum import StrEnum
from functools import lru_cache
from pathlib import PurePosixPath

_PROSE_SUFFIXES = {".md", ".mdx", ".markdown", ".rst", ".adoc", ".asciidoc", ".org", ".textile"}
_PROSE_NAMES = {"readme", "license", "licence", "changelog", "changes", "notice", "notes", "news"}
_DATA_SUFFIXES = {".txt", ".csv", ".tsv", ".log", ".dat", ".jsonl"}
_INTERPRETERS = {"node": "js", "deno": "ts", "python": "py", "ruby": "rb", "perl": "pm"}
_SAME_SYNTAX = {".jsonc": ".js", ".json5": ".js", ".mts": ".ts", ".cts": ".ts", ".mod": ".go"}


class Kind(StrEnum):
    CODE = "code"
    COMMENT = "a comment or docstring"
    PROSE = "prose"
    BLANK = "blank"


def is_prose(path: str) -> bool:
    file = PurePosixPath(path.lower())
    is_plain = file.suffix in ("", ".txt")
    return file.suffix in _PROSE_SUFFIXES or (is_plain and file.stem in _PROSE_NAMES)


def lines_of(text: str) -> list[str]:
    """Split text into lines. Unlike `splitlines`, do not split at a form feed or U+2028."""
    return text.removesuffix("\n").split("\n") if text else []


def kind_of_line(path: str, text: str, number: int) -> Kind:
    return _kinds(path, text)[number - 1]


@lru_cache(maxsize=4)  # One citation may ask about many lines, before and after the change.
def _kinds(path: str, text: str) -> list[Kind]:
    if is_prose(path):
        return [Kind.PROSE if line.strip() else Kind.BLANK for line in lines_of(text)]
    name = _name_for_syntax(path, text)
    code = _python_code_lines(text) if name.endswith((".py", ".pyi")) else None
    if code is None:
        code = _code_lines(name, text)
    return [
        Kind.BLANK if not line.strip() else Kind.CODE if number in code else Kind.COMMENT
        for number, line in enumerate(lines_of(text), 1)
    ]


def _name_for_syntax(path: str, text: str) -> str:
    file = PurePosixPath(path)
    if not file.suffix and text.startswith("#!"):
        first = text.partition("\n")[0]
        return "script." + next((v for k, v in _INTERPRETERS.items() if k in first), "sh")
    return file.stem + _SAME_SYNTAX.get(file.suffix, file.suffix)


def _python_code_lines(text: str) -> set[int] | None:
    """Ask Python's parser which lines have code. Return None if the file does not parse.

    Pygments would take any triple-quoted string that starts a line for a docstring.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
            tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    except (SyntaxError, ValueError, RecursionError, MemoryError, tokenize.TokenError):
        return None
    lines = lines_of(text)

    def place(line: int, byte: int) -> tuple[int, int]:
        return line, len(lines[line - 1].encode()[:byte].decode())

    docstrings = sorted(
        (place(node.lineno, node.col_offset), place(node.end_lineno, node.end_col_offset or 0))
        for node in ast.walk(module)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node.value.value, str) and node.end_lineno
    )

    def in_docstring(at: tuple[int, int]) -> bool:
        index = bisect_right(docstrings, at, key=lambda span: span[0])
        return index > 0 and at < docstrings[index - 1][1]

    return {
        number
        for token in tokens
        if token.string.strip() and not in_docstring(token.start)
        if token.type != tokenize.COMMENT or (token.start[0] == 1 and token.string.startswith("#!"))
        for number in range(token.start[0], token.end[0] + 1)
    }


def _code_lines(name: str, text: str) -> set[int]:
    from pygments.lexers import get_lexer_for_filename
    from pygments.token import Comment, String
    from pygments.token import is_token_subtype as is_a
    from pygments.util import ClassNotFound

    lines = dict(enumerate(map(str.strip, lines_of(text)), 1))
    suffix = PurePosixPath(name).suffix
    if suffix in _DATA_SUFFIXES and not re.search("requirements|constraints|CMakeLists", name):
        return set(lines)
    try:
        lexer = get_lexer_for_filename(name, text, stripnl=False)
    except ClassNotFound:
        lexer = None
    if not lexer or lexer.name == "Text only":
        return {n for n, line in lines.items() if not re.match(r"#|//|/\*|<!--|; |-- ", line)}
    directives = (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
    at, code, commented = 1, defaultdict[int, str](str), set()
    for kind, value in lexer.get_tokens(text):
        is_directive = any(kind is each for each in directives)
        is_comment = is_a(kind, String.Doc) or (is_a(kind, Comment) and not is_directive)
        for number, piece in enumerate(value.split("\n"), at):
            if is_comment:
                commented.add(number)
            else:
                code[number] += piece.strip()
        at += value.count("\n")
    # JSX wraps its comments in braces.
    wrapped = {n for n in commented if code[n] == "{}" and lines.get(n, "").endswith("*/}")}
    return {number for number in lines if code[number]} - wrapped
