"""The lines above the table: the town, what needs the person most, and the tabs."""

from collections import Counter
from collections.abc import Mapping

from gastown._core.console.columns import columns_of
from gastown._core.console.output import Line
from gastown._tui.frame import Frame
from gastown._tui.tables import Table
from gastown._views.formatting import STATE_STYLES, fit, severity_style

_MOST_NEEDS = 2


def town_line(frame: Frame) -> Line:
    rigs = frame.rigs
    name = rigs[0]["name"] if len(rigs) == 1 else f"{len(rigs)} rigs"
    line = [(f"gt {name}", "bold")]
    counts = Counter(polecat["state"] for polecat in frame.polecats)
    line += [(f"  {counts[s]} {s}", style) for s, style in STATE_STYLES.items() if counts[s]]
    ended = sum((Counter(rig["ended_in_last_day"]) for rig in rigs), Counter[str]())
    if done := [f"{ended[status]} {status}" for status in ("merged", "answered") if ended[status]]:
        line.append((f"  {', '.join(done)} in 24h", ""))
    daemons = [frame.overview["status"]["deacon"]]
    for rig in rigs:
        if rig["state"] != "parked":
            daemons += [rig["witness"], rig["refinery"]]
    if down := [daemon["address"] for daemon in daemons if not daemon["running"]]:
        line.append((f"  {'daemons' if len(down) > 1 else down[0]} down", "yellow"))
    return line


def urgent_lines(frame: Frame, width: int) -> list[Line]:
    """Show the few things that need the person most, each with its command."""
    lines: list[Line] = []
    for need in frame.overview["status"]["needs_you"][:_MOST_NEEDS]:
        command = need["command"]
        if columns_of(command) > width * 2 // 3:  # Half a command is worse than none.
            command = "(press 2)"
        subject = fit(need["subject"], width - columns_of(command) - 4)
        lines.append(
            [("! ", severity_style(need["severity"])), (f"{subject}  ", ""), (command, "cyan")]
        )
    return lines


def tabs_line(counts: Mapping[Table, int], current: Table, alarm: Table, width: int) -> Line:
    """Show the tabs. The `alarm` tab is red while it has rows."""
    line: Line = []
    for number, (table, count) in enumerate(counts.items(), 1):
        style = (
            "reverse bold" if table == current else "bold red" if table == alarm and count else ""
        )
        line += [(f" {number} {table.name}{f' ({count})' if count else ''} ", style)]
    if sum(len(text) for text, _ in line) > width:
        line = [piece for text, style in line for piece in ((text.strip(), style), (" ", ""))][:-1]
    return line
