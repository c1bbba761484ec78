"""How commands print. Control characters are spelled out, so that no terminal acts on them."""

import os
import sys
from collections.abc import Iterable, Sequence

import click

from gastown._core.console.columns import columns_of, padded, wrapped
from gastown._core.console.spinner import clear_line
from gastown._core.console.text import one_line, printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")

# An answer that is typed too early goes to less, whose `s` would save the page as a file.
_PAGER = {"LESS": "-R -Ps?e(END) :Space for more, .q goes on", "LESSSECURE": "1"}

Line = list[tuple[str, str]]
"""Pieces of text, each with a style: a colour, "bold", "dim" or none."""


def _echo(text: str, *, err: bool = False, nl: bool = True) -> None:
    with clear_line():
        click.echo(text, err=err, nl=nl)


def say(text: str = "") -> None:
    _echo(printable(text))


def say_lines(lines: Iterable[Line]) -> None:
    """Print styled lines. They have colour only on a terminal, and only if NO_COLOR is not set."""
    _echo(_rendered(lines), nl=False)


def page_lines(lines: Sequence[Line]) -> bool:
    """Like `say_lines`, but through the pager if they overfill the terminal. Return if they did."""
    import shutil

    columns, rows = shutil.get_terminal_size()
    widths = (columns_of("".join(text for text, _ in line).expandtabs()) for line in lines)
    is_long = sum(1 + width // (columns + 1) for width in widths) > rows - 3
    if is_long:
        added = {name: value for name, value in _PAGER.items() if name not in os.environ}
        os.environ.update(added)
        try:
            click.echo_via_pager(_rendered(lines).removesuffix("\n"))
        finally:
            for name in added:
                del os.environ[name]
    else:
        say_lines(lines)
    return is_long


def _rendered(lines: Iterable[Line]) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    rows = (
        "".join(_styled(printable(text), "" if plain else style) for text, style in line).rstrip()
        for line in lines
    )
    return "".join(f"{row}\n" for row in rows)


def _styled(text: str, style: str) -> str:
    if style in ("bold", "dim"):
        return click.style(text, bold=style == "bold" or None, dim=style == "dim" or None)
    return click.style(text, fg=style) if style else text


def screen_width() -> int:
    """Return the terminal's width, kept between 60 and 160 columns. A pipe gets 80."""
    try:
        return max(60, min(160, os.get_terminal_size().columns or 80))
    except OSError:
        return 80


def filled(text: str) -> str:
    """On a terminal, break long lines between words. A pipe gets them whole."""
    if not sys.stdout.isatty():
        return text
    return "\n".join(row for line in text.split("\n") for row in wrapped(line, screen_width()))


def warn(text: str) -> None:
    _echo(printable(text), err=True)


def print_json(value: object) -> None:
    import json

    _echo(json.dumps(value))


def report(as_json: bool, value: object, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "") -> str:
    """Lay out rows in aligned columns, one line each. With no rows, return `empty`.

    A long cell is cut short, except in a last column that gives a cause or a path.
    """
    cells = [
        [
            one_line("-" if cell in (None, "") else str(cell), limit)
            for cell, limit in zip(row, _limits(headings), strict=True)
        ]
        for row in rows
    ]
    if not cells:
        return empty
    cells.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(columns_of, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(padded, row, widths)).rstrip() for row in cells)


def _limits(headings: Sequence[str]) -> list[int]:
    return [72] * (len(headings) - 1) + [2000 if headings[-1] in ("why", "path") else 72]


def fields(pairs: Iterable[tuple[str, object]]) -> str:
    """Lay out aligned `Name: value` lines, leaving out those that have no value."""
    shown = [(f"{name}:", str(value)) for name, value in pairs if value not in (None, "")]
    width = max((len(name) for name, _ in shown), default=0) + 1
    return "\n".join(
        name.ljust(width) + value.replace("\n", "\n" + " " * width) for name, value in shown
    )
