"""A permission dialog in words. Its text keeps every space and line, since those have meaning."""

from collections.abc import Iterator

from gastown._core.console.columns import chopped
from gastown._core.console.output import Line
from gastown._core.console.text import printable
from gastown.api._records import DialogInfo, answer_command


def exact_rows(text: str, columns: int) -> list[str]:
    """Break the lines that are too long, and leave nothing out."""
    lines = printable(text).expandtabs(4).split("\n")
    return [row for line in lines for row in chopped(line, max(4, columns))]


def how_to_answer(address: str, dialog: DialogInfo) -> str:
    return f"{answer_command(address, dialog['id'])}  # or: deny -m TEXT"


def dialog_lines(address: str, dialog: DialogInfo, width: int) -> Iterator[Line]:
    yield [("It asks permission for", "bold")]
    yield from ([("  | ", "dim"), (row, "")] for row in exact_rows(dialog["text"], width - 4))
    yield [(f"  {how_to_answer(address, dialog)}", "cyan")]
