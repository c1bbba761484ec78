"""What a pip command's requirements files take from the project."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

_VALUE = r"""[ \t=]*("[^"\n]+"|'[^'\n]+'|[^\s-]\S*)"""
_INCLUDES = re.compile(rf"(?<!\S)(?:-[rc]|--requirement|--constraint){_VALUE}")
_FIND_LINKS = re.compile(rf"(?<!\S)(?:-f|--find-links){_VALUE}")
_PATH = re.compile(r"(?m)^\s*(?:[\w.-]*/|\.|file:)|@\s*file:")


def requirements_files(command: str, worktree: Path) -> dict[Path, str]:
    """Return the text of each file that the command names, and of each that those include."""
    texts: dict[Path, str] = {}
    pending = list(_named(_INCLUDES, command, worktree))
    while pending:
        if (file := pending.pop()) not in texts:
            texts[file] = _read(file) if file.is_file() else ""
            pending += _named(_INCLUDES, texts[file], file.parent)
    return texts


def wheel_folders(files: dict[Path, str], worktree: Path) -> Iterator[Path]:
    """Yield the project's folders of packages. pip looks beside the file, and then at the top."""
    for file, text in files.items():
        for start in (file.parent, worktree):
            found = _named(_FIND_LINKS, text, start)
            yield from (folder for folder in found if folder.is_relative_to(worktree))


def names_a_path(files: dict[Path, str]) -> bool:
    return any(map(_PATH.search, files.values()))


def _named(option: re.Pattern[str], text: str, start: Path) -> Iterator[Path]:
    for value in option.findall(text):
        yield Path(os.path.normpath(start / value.strip("\"'").removeprefix("file:")))


def _read(file: Path) -> str:
    """PowerShell saves `pip freeze` as UTF-16. Only pip itself may refuse a file."""
    data = file.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    return re.sub(r"(?m)(?:^|\s)#.*|\\\r?\n", "", text)
