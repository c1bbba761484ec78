"""Reads text as people's editors save it, and makes text safe to store and to show."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from gastown._core.console.columns import shortened
from gastown._core.errors import GtError

MAX_TEXT_BYTES = 4 * 1024 * 1024

# Control characters other than tab and newline, and the marks that reorder a line.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def read_saved(path: Path) -> str:
    """Read a file's text, whatever its BOM, Unicode encoding and line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise GtError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    return re.sub("\r+\n?", "\n", decode(data, str(path))).removesuffix("\x1a")


def read_stdin() -> str:
    """Read standard input as text, and keep its line ends as they came."""
    return decode(sys.stdin.buffer.read(MAX_TEXT_BYTES + 1), "standard input")


def decode(data: bytes, source: str) -> str:
    """Read UTF-8, UTF-16 or UTF-32, and refuse anything else.

    UTF-16 and UTF-32 need a BOM, unless the text is mostly Latin-1 and starts so.
    """
    import json  # Every command loads this module, and most have no use for json.

    if len(data) > MAX_TEXT_BYTES:
        raise _too_large(source)
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise GtError(
            f"cannot read {source}: line {line} is not valid {error.encoding.upper()}",
            "Save it as UTF-8.",
        ) from error
    # Almost any bytes decode as UTF-16, so with no BOM to vouch for it, refuse what looks garbled.
    start = text[:200]
    if encoding.endswith(("-le", "-be")) and 2 * len(start.encode("latin-1", "ignore")) < len(
        start
    ):
        raise GtError(f"cannot read {source}: it has NUL bytes and no BOM", "Save it as UTF-8.")
    return checked(text, source)


def checked(text: str, source: str) -> str:
    """Return `text`, or raise if it is too large or could not be stored and passed on unchanged."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise GtError(
            f"cannot read {source}: it is not valid UTF-8", "Give it as UTF-8."
        ) from error
    if size > MAX_TEXT_BYTES:
        raise _too_large(source)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise GtError(
            f"cannot read {source}: line {line} has a NUL byte", "Give plain text, in UTF-8."
        )
    return text


def storable(text: str) -> str:
    """Make gt's own text fit for the database. It may quote a file name, which can be any bytes."""
    return text[: MAX_TEXT_BYTES // 8].encode(errors="backslashreplace").decode().replace("\0", "")


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on, as in `\\x1b`."""
    unix_text = text.replace("\r\n", "\n")
    if unix_text.replace("\n", "").isprintable():
        return unix_text
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], unix_text)


def one_line(text: str, width: int = 72) -> str:
    return shortened(" ".join(printable(text[: width * 8]).split()), width)


def last_lines(text: str, count: int) -> str:
    return "\n".join([line for line in text.splitlines() if line.strip()][-count:])


def sentence(text: str) -> str:
    """Add a full stop, unless the text ends in a mark of its own, as a question does."""
    return text if text.endswith(tuple(".?!…。？！")) else f"{text}."


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _too_large(source: str) -> GtError:
    return GtError(
        f"cannot accept {source}: it is larger than the limit of {MAX_TEXT_BYTES >> 20} MB",
        "Keep the bulk in a file of its own and refer to it by its path.",
    )


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest choice and ends in a space, or else ""."""
    import difflib

    nearest = difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0.55)
    return f"Did you mean '{nearest[0]}'? " if nearest else ""
