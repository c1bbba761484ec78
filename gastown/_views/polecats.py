"""Polecats in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gastown._core.console.durations import epoch_of, roughly
from gastown._core.console.output import fields, table
from gastown._core.console.text import one_line, printable
from gastown._views.dialogs import how_to_answer
from gastown.api._records import PolecatInfo, what_is_next

if TYPE_CHECKING:  # `gt status` uses this module, and should not pay for the declarations.
    from gastown.api._areas.fleet import PolecatReport


def address_of(polecat: PolecatInfo) -> str:
    return f"{polecat['rig']}/{polecat['name']}"


def polecat_table(polecats: Sequence[PolecatInfo], now: float, empty: str = "No polecats.") -> str:
    rows = [
        (address_of(p), p["state"], p["issue"], what_is_next(p, now), p["reason"]) for p in polecats
    ]
    return table(("polecat", "state", "task", "next", "why"), rows, empty=empty)


def polecat_page(found: "PolecatReport") -> str:
    polecat, now = found["polecat"], epoch_of(found["observed_at"])
    upcoming = what_is_next(polecat, now) or "nothing"
    if found["observe_only"]:
        upcoming += " (but witness.observe_only is on)"
    elif not found["witness_running"]:
        upcoming += " (but the Witness is not running)"
    agent, dialog = one_line(polecat["agent"]), polecat["dialog"]
    facts = [
        ("Polecat", f"{address_of(polecat)}, running `{agent}` on {polecat['issue']}"),
        ("State", f"{polecat['state']}: {polecat['reason']}"),
        ("Asks", printable(dialog["text"]) if dialog else None),
        ("Answer", how_to_answer(address_of(polecat), dialog) if dialog else None),
        ("Next", upcoming),
        ("Nudges", f"{polecat['nudges']} of {found['max_nudges']}"),
        ("Restarts", f"{polecat['restarts']} of {found['max_restarts']}"),
        *(_signal_facts(found, now) if found["agent_alive"] else ()),
        ("Branch", polecat["branch"]),
        ("Sandbox", polecat["clone_path"]),
    ]
    return fields(facts)


def _signal_facts(found: "PolecatReport", now: float) -> list[tuple[str, object]]:
    signals, pid = found["polecat"]["signals"], found["polecat"]["pid"]
    commit, context = signals["last_commit"], signals["context_used"]

    def ago(timestamp: str | None) -> str:
        return f"{roughly(now - epoch_of(timestamp))} ago" if timestamp else "none"

    return [
        ("Progress", f"{signals['last_progress_kind']}, {ago(signals['last_progress'])}"),
        ("Agent", signals["activity"] if signals["activity"] != "unknown" else None),
        ("Last output", ago(signals["last_output"])),
        ("Last commit", commit[:9] if commit and found["has_committed"] else "none"),
        ("Files changed", ago(signals["last_file_change"])),
        ("CPU", f"{signals['cpu_seconds']:.1f} s in all, by pid {pid} and its children"),
        ("Memory", f"{(signals['memory_bytes'] or 0) >> 20} MB"),
        ("Tokens", signals["task_tokens"] or None),
        ("Context", f"{context:.0%} used" if context else None),
    ]
