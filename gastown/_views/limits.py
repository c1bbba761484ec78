"""Usage limits in words."""

import shlex
from collections.abc import Iterator, Sequence

from gastown._core.console.durations import epoch_of, local_time
from gastown._core.console.output import Line, table
from gastown._core.console.text import plural
from gastown._views.formatting import fit, whole_rows
from gastown.api._areas.status import RigStatus
from gastown.api._records import LimitInfo, PolecatInfo


def limit_table(limits: Sequence[LimitInfo]) -> str:
    rows = [(each["agent"], local_time(epoch_of(each["until"])), each["words"]) for each in limits]
    return table(("agent", "until", "cause"), rows, empty="No agent is known to be at a limit.")


def limit_lines(limits: Sequence[LimitInfo], width: int) -> Iterator[Line]:
    for limit in limits:
        yield from ([(f"  {row}", "yellow")] for row in whole_rows(limit["reason"], width - 2))
        command = f"gt limit clear {shlex.quote(limit['agent'])}"
        yield [("    To try it again now: ", "dim"), (command, "cyan")]


def stand_in_lines(polecat: PolecatInfo, width: int) -> Iterator[Line]:
    if own := polecat["stands_in_for"]:
        yield [
            ("      " + fit(f"on {polecat['agent']}, as a fallback for {own}", width - 6), "dim")
        ]


def held_lines(rig: RigStatus, width: int) -> Iterator[Line]:
    if held := rig["held_by_limits"]:
        first = local_time(min(map(epoch_of, held.values())))
        text = f"A usage limit holds {plural(len(held), 'task')} until {first}."
        yield from ([(f"    {row}", "yellow")] for row in whole_rows(text, width - 4))
        yield [("    To use another agent: ", "dim"), ("gt task edit ID --agent NAME", "cyan")]
