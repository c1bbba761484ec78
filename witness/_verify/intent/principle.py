"""Finds the files that the person's words name, and the directive that applies to them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from witness._verify.intent.kinds import folders_for_kinds
from witness._verify.intent.phrases import broadens, normalised, quotes

BACKGROUND = "(Background. The next turn says what this change is to do.)"
"""Starts a turn that may hold rules, but names no files that the change must cover."""

_LANGUAGES = {
    "python": "py pyi",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts tsx",
    "golang": "go",
    "rust": "rs",
    "ruby": "rb",
    "shell": "sh bash",
    "bash": "sh bash",
    "yaml": "yaml yml",
    "markdown": "md",
}
_KIND_OF_FILE = re.compile(
    r"(?i)(?<![\w/*-])\.?([a-z]+)`? ?(?:files?\b|scripts?\b|파일|ファイル|文件)"
)
_FOLDER_BY_WORD = re.compile(
    r"(?i)\b(?:in|under|across)(?: all of| the)* (?=([\w.-]*\w)(?![\w/]|\.\w| files?\b))"
    r"|([A-Za-z0-9_.-]+) ?(?:folder|directory|package|폴더|디렉[터토]리|フォルダ|目录)"
    r"|`([\w.-]+)`"
)
_EVERY_FILE = re.compile(
    r"(?i)\b(?:every file|all (?:the )?files)\b(?! (?:that|which|with))|모든 파일"
)


@dataclass(frozen=True)
class Principle:
    directive: str
    files: list[str]


def resolve(given: str | None, turns: Sequence[str], paths: Collection[str]) -> Principle | None:
    """Find the directive and the files that it covers. Return None if the turns name no files."""
    if given and is_anchored(given, turns):
        own_turns = [turn for turn in turns if quotes(given, turn)]
        for source in ([given], own_turns, turns):
            if files := sorted({path for words in source for path in covered_files(words, paths)}):
                return Principle(given, files)
        return None
    latest_first = [turn for turn in turns[::-1] if not turn.startswith(BACKGROUND)]
    for turn in sorted(latest_first, key=lambda turn: not broadens([turn])):
        if files := covered_files(turn, paths):
            return Principle(turn, files)
    return None


def is_anchored(principle: str, turns: Sequence[str]) -> bool:
    return any(quotes(principle, turn) for turn in turns)


def named_files(words: str, paths: Collection[str]) -> list[str]:
    """List the files that `words` name by their whole path or by the end of it."""
    names = set(_path_words(words))
    return sorted(
        path
        for path in paths
        if path in names or any(end in names for end in _ends(path) if "." in end or "/" in end)
    )


def covered_files(words: str, paths: Collection[str]) -> list[str]:
    """List the files that `words` name directly, or by a pattern, folder, kind or language."""
    words = normalised(words)
    found = set(named_files(words, paths))
    tokens = _path_words(words)
    patterns = [token.replace("**/", "") for token in tokens if re.search(r"\*[./]|[/_]\*", token)]
    endings = [pattern for pattern in patterns if re.fullmatch(r"\*\.\w+", pattern)]
    for kind in map(str.lower, _KIND_OF_FILE.findall(words)):
        endings += [f"*.{suffix}" for suffix in _LANGUAGES.get(kind, kind).split()]
    of_kind = _matching(paths, endings)
    found |= _matching(paths, set(patterns) - set(endings))
    folders = {token.rstrip("/") for token in tokens if "/" in token}
    for groups in _FOLDER_BY_WORD.findall(words):
        folders |= {name for word in filter(None, groups) for name in (word, f"{word}s")}
    inside = {path for path in paths if any(f"/{folder}/" in f"/{path}" for folder in folders)}
    kinds = tuple(f"{folder}/" for folder in folders_for_kinds(words, paths))
    of_folder = {path for path in paths if path.startswith(kinds)}
    inside = inside & of_folder or inside | of_folder  # As in "every handler under src/".
    found |= inside & of_kind if inside and of_kind else inside | of_kind
    if (
        not found
        and _EVERY_FILE.search(words)
        and not re.search(r"(?i)files? (in|under) \S+/", words)
    ):
        found = set(paths)
    return sorted(found)


def _path_words(words: str) -> list[str]:
    # Korean and Japanese join their particles to a name, so ASCII runs count as words too.
    runs = re.findall(r"[\w./*@+-]+", words) + re.findall(r"[\w./*@+-]+", words, re.ASCII)
    return [run.rstrip(".").removeprefix("./") for run in runs]


def _ends(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


def _matching(paths: Collection[str], patterns: Collection[str]) -> set[str]:
    return {
        path
        for pattern in patterns
        for path in paths
        if fnmatchcase(path, pattern) or fnmatchcase(path, f"*/{pattern}")
    }
