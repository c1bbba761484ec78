"""What agents have used, as one table."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gastown._views.formatting import fit
from gastown.api._areas.costs import CostsInfo, TokenCounts

_KINDS = ("INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE")
_LAST_HEADING = {"task": "TITLE", "polecat": "TASK", "verifier": "RIG", "loop": "RIG", "rig": ""}
_ESTIMATE = "This is an estimate in US dollars, at list prices. It is not your bill."


class _Row(NamedTuple):
    name: str
    counts: TokenCounts
    about: str = ""


def costs_page(costs: CostsInfo, by: str, width: int) -> str:
    rows = _rows(costs, by)
    if not rows:
        is_apart = by in ("verifier", "loop")
        return f"No {by} has reported tokens." if is_apart else "No polecat has run yet."
    total = [_Row("Total", costs["total"])] if by in ("task", "rig") and len(rows) > 1 else []
    notes = (textwrap.fill(note, width) for note in _notes([row.counts for row in rows]))
    return "\n".join([*_table([*rows, *total], by, width), "", *notes])


def _rows(costs: CostsInfo, by: str) -> list[_Row]:
    if by == "rig":
        return [_Row(row["rig"], row) for row in costs["rigs"]]
    if by == "loop":
        return [_Row(row["loop"], row, row["rig"]) for row in costs["loops"]]
    if by == "verifier":
        return [_Row(row["issue"] or "-", row, row["rig"]) for row in costs["verifier"]]
    if by == "polecat":
        return [
            _Row(f"{row['rig']}/{row['name']}", row, f"{row['issue']} {row['title']}")
            for row in costs["polecats"]
        ]

    def in_rig(rig: str, title: str) -> str:
        return f"{rig}: {title}" if len(costs["rigs"]) > 1 else title

    loose = (row for row in costs["verifier"] if not row["issue"])
    return [
        *(_Row(row["issue"], row, in_rig(row["rig"], row["title"])) for row in costs["tasks"]),
        *(_Row("loop", row, in_rig(row["rig"], row["loop"])) for row in costs["loops"]),
        *(_Row("verifier", row, in_rig(row["rig"], "Changes with no task")) for row in loose),
    ]


def _table(rows: Sequence[_Row], by: str, width: int) -> Iterator[str]:
    """The figures are aligned on the right, and the free text comes last to fill the width."""
    in_full = by == "rig"
    cells = [[by.upper(), *(_KINDS if in_full else ()), "TOKENS", "ESTIMATE"]]
    cells += [[row.name, *_figures(row.counts, in_full=in_full)] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    abouts = [_LAST_HEADING[by], *(row.about for row in rows)]
    for (name, *figures), about in zip(cells, abouts, strict=True):
        line = "  ".join([name.ljust(first), *map(str.rjust, figures, others)])
        yield f"{line}  {fit(about, width - len(line) - 2)}".rstrip()


def _figures(counts: TokenCounts, *, in_full: bool) -> list[str]:
    kinds = [counts["input"], counts["output"], counts["cache_read"], counts["cache_write"]]
    numbers = [*(kinds if in_full else ()), counts["total"]]
    return [*("-" if number is None else f"{number:,}" for number in numbers), _money(counts)]


def _money(counts: TokenCounts) -> str:
    usd = counts["estimated_usd"]
    if usd is None:
        return "unknown" if counts["total"] is None else "unpriced"
    if counts["unpriced_tokens"]:
        return f">${usd:,.2f}"
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def _notes(used: Sequence[TokenCounts]) -> Iterator[str]:
    yield _ESTIMATE
    if unpriced := sum(counts["unpriced_tokens"] or 0 for counts in used):
        models = sorted({model for counts in used for model in counts["unpriced_models"]})
        cause = f"no price is known for {', '.join(models)}" if models else "no model was named"
        yield f"It leaves out {unpriced:,} unpriced tokens: {cause}."
    if any(counts["total"] is None for counts in used):
        yield "It leaves out what is unknown: an agent with no transcript reports no tokens."
