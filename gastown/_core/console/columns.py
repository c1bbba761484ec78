"""Measures, cuts and wraps text by a terminal's columns, of which a CJK character takes two."""

import re

# A command in backticks is one word, so that it can be copied from one row.
_WORD = re.compile(r"(?:`gt [^`]*`|\S)+")


def columns_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, columns: int) -> str:
    return text + " " * (columns - columns_of(text))


def chopped(text: str, columns: int) -> list[str]:
    """Break a line into rows wherever one is full."""
    if text.isascii():
        return [text[start : start + columns] for start in range(0, len(text), columns)] or [""]
    from rich.cells import chop_cells

    return chop_cells(text, max(2, columns))


def shortened(line: str, columns: int) -> str:
    if columns_of(line) <= columns:
        return line
    return (chopped(line[: 4 * columns], columns - 1)[0] if columns > 1 else "") + "…"


def wrapped(line: str, columns: int) -> list[str]:
    """Break a line into rows, between words where it can. A command is never broken."""
    rows: list[str] = []
    for word in _WORD.findall(line):
        if rows and columns_of(joined := f"{rows[-1]} {word}") <= columns:
            rows[-1] = joined
        elif rows and columns_of(word) > len(word) and "`gt " not in joined:
            rows[-1:] = filter(None, map(str.strip, chopped(joined, columns)))  # CJK has no spaces.
        else:
            rows += [word] if "`gt " in word else chopped(word, columns)
    return rows
