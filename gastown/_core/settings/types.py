"""The kinds of value that a setting can have."""

import re
from pathlib import PurePath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from gastown._core.console.durations import format_duration, parse_duration
from gastown._core.errors import GtError
from gastown._core.system.git import is_branch_name

_SIZE_UNITS = {"gb": 1 << 30, "mb": 1 << 20, "kb": 1 << 10, "b": 1}


class Section(BaseModel):
    """A table of settings. A field's description is its line in the reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _duration(value: object) -> float:
    try:
        seconds = parse_duration(str(value))
    except GtError as error:
        raise ValueError(f"{error.message}. {error.hint}") from None
    if not 0.001 <= seconds <= 36500 * 86400:
        raise ValueError("a duration must be above zero and under a hundred years")
    return seconds


def _size(value: object) -> int:
    text = str(value).strip().lower()
    if text in ("0", "off"):
        return 0
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmg])i?b?|b)", text)
    if not found:
        raise ValueError(f"'{value}' is not a size. Write it like 500MB or 2GB, or 0 for none.")
    return int(float(found[1]) * _SIZE_UNITS[(found[2] or "") + "b"])


def format_size(size: int) -> str:
    unit = next(unit for unit, factor in _SIZE_UNITS.items() if size % factor == 0)
    return f"{size // _SIZE_UNITS[unit]}{unit.upper()}" if size else "0"


def _words(value: object) -> object:
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return value


def _count(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a whole number")
    return value


def _trimmed(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def _branch_prefix(value: str) -> str:
    if not is_branch_name(f"{value}name") or value.startswith("refs/"):
        raise ValueError(f"no branch's name can start with '{value}'. Write it like agents/.")
    return value


def _project_globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        parts = PurePath(pattern).parts
        if not parts or ".." in parts or pattern.startswith(("/", "~")):
            raise ValueError(f"'{pattern}' is not inside the project. Write it like deps/*.txt.")
        if any("**" in part and part != "**" for part in parts):
            raise ValueError(f"in '{pattern}', ** must stand alone. Write it like **/*.lock.")
    return patterns


def _agent_names(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(
                f"'{name}' is not an agent's name. Put commas between names, as in codex,gemini,"
                " and give a command line a name with agents.NAME.command."
            )
    return names


def _choice(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Duration = Annotated[float, BeforeValidator(_duration), PlainSerializer(format_duration)]
"""A number of seconds, written like `5m`."""
Size = Annotated[int, BeforeValidator(_size), PlainSerializer(format_size)]
"""A number of bytes, written like `500MB`."""
Count = Annotated[int, Field(ge=0), BeforeValidator(_count)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_count)]
Text = Annotated[str, BeforeValidator(_trimmed)]
BranchPrefix = Annotated[Text, AfterValidator(_branch_prefix)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
"""A list, or one string with commas."""
ProjectGlobs = Annotated[Words, AfterValidator(_project_globs)]
AgentNames = Annotated[Words, AfterValidator(_agent_names)]
AnyCase = BeforeValidator(_choice)
"""For a choice among words: `Annotated[Literal[...], AnyCase]`."""
