"""How commands print. Whatever passes through here is shown as text, never obeyed."""

from collections.abc import Iterable, Sequence

import click

from gastown._text import one_line, printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def say(text: str = "") -> None:
    click.echo(printable(text))


def warn(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(value: object) -> None:
    import json

    click.echo(json.dumps(value))


def report(as_json: bool, value: object, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "") -> str:
    """Aligned columns, one line a row."""
    cells = [[one_line("-" if cell in (None, "") else str(cell)) for cell in row] for row in rows]
    if not cells:
        return empty
    cells.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def fields(pairs: Iterable[tuple[str, object]]) -> str:
    """Aligned `Name: value` lines. Those without a value are left out."""
    shown = [(f"{name}:", str(value)) for name, value in pairs if value not in (None, "")]
    width = max((len(name) for name, _ in shown), default=0) + 1
    return "\n".join(
        name.ljust(width) + value.replace("\n", "\n" + " " * width) for name, value in shown
    )
