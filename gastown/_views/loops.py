"""Loops in words."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from gastown._core.console.durations import epoch_of, local_time, roughly
from gastown._core.console.output import fields, table
from gastown._core.console.text import one_line, plural
from gastown.api._areas.loops import LessonOffer, LoopDetails, LoopInfo
from gastown.api._areas.status import LoopBrief

NO_LOOP = "There is no loop in this repository. Start one with `gt loop init`."


def loop_table(loops: Sequence[LoopInfo]) -> str:
    columns = ("id", "status", "result", "iterations", "kept", "branch")
    return table(columns, map(itemgetter(*columns), loops), empty=NO_LOOP)


def loop_status_text(details: LoopDetails) -> str:
    loop = details["loop"]
    if not details["running"] or loop["question"]:
        return loop_summary(details)
    return "\n".join(filter(None, [details["progress"], waiting_text(loop)]))


def waiting_text(loop: LoopInfo | LoopBrief) -> str:
    if not (loop["waits_for"] and loop["waits_until"]):
        return ""
    return f"Waiting until {local_time(epoch_of(loop['waits_until']))}, since {loop['waits_for']}"


def brief_text(loop: LoopBrief) -> str:
    """Say in one line how far a loop of the town has come."""
    rounds = f"round {loop['iterations']}/{loop['max_iterations']}, {loop['kept']} kept"
    return "; ".join(filter(None, [rounds, loop["metrics"], loop["goal"]]))


def loop_style(loop: LoopBrief) -> str:
    return "green" if loop["state"] == "running" else "yellow"


def detached_text(loop: LoopInfo) -> str:
    return (
        f"Loop {loop['id']} runs in the background, on {loop['branch']}.\n"
        f"`gt status` and `gt feed` show it, and `gt loop stop {loop['id']}` stops it."
    )


def loop_summary(details: LoopDetails) -> str:
    """Say where a loop stands, what it has gained, and what the person can do next."""
    loop = details["loop"]
    rounds = loop["iterations"]
    if loop["result"] == "exit_met" and rounds == loop["kept"] == 1 and not loop["escalations"]:
        return _one_round_summary(details)
    counts = f"{loop['kept']} kept, {loop['discarded']} discarded, {loop['refined']} refined"
    unverified = f"; {plural(loop['unverified'], 'keep')} unverified" if loop["unverified"] else ""
    facts = fields(
        [
            ("Iterations", f"{rounds} ({counts}){unverified}"),
            *details["metric_history"].items(),
            ("Escalations", "\n".join(_escalation_lines(loop)) or "none"),
            ("Final check", loop["final_check"]),
            ("Still missing", "\n".join(loop["missing"])),
            ("Tokens", f"{loop['tokens']:,}" if loop["tokens"] else ""),
            ("Looking back", _retrospective(details) if rounds >= 3 else ""),
            _landing(loop) if details["has_commits"] else ("", ""),
        ]
    )
    return "\n".join(
        filter(None, [_headline(details), facts, details["not_submitted"], _next_step(details)])
    )


def loop_report_text(details: LoopDetails) -> str:
    """Show the journal, the summary and the lessons on offer."""
    entries = []
    for entry in details["journal"]:
        when = local_time(epoch_of(entry["at"]))
        head = f"{when}  round {entry['iteration']}  {entry['kind']}: {entry['text']}"
        entries.append("\n".join(filter(None, [head, entry["detail"]])).replace("\n", "\n    "))
    lines = ["\n".join(entries), "", loop_summary(details)]
    for offer in details["offers"]:
        note = (
            f"saved in {offer['saved_in']}" if offer["saved_in"] else "--save-lessons confirms it"
        )
        lines.append(f"{offer_text(offer)} ({note})")
    return "\n".join(lines)


def offer_text(offer: LessonOffer) -> str:
    reach = "all projects" if offer["everywhere"] else "this project"
    return f"Lesson for {reach}: {offer['lesson']}"


def _escalation_lines(loop: LoopInfo) -> Iterator[str]:
    """Give each cause one line, with all the levels that it reached."""
    by_cause: dict[str, list[dict[str, Any]]] = {}
    for each in loop["escalations"]:
        by_cause.setdefault(each["root_cause"], []).append(each)
    for cause, raised in by_cause.items():
        levels = ", ".join(f"{each['level']} in round {each['iteration']}" for each in raised)
        resolved = " (resolved)" if raised[-1]["resolved"] else ""
        yield f"{levels}, {raised[0]['trigger']}: {one_line(cause, 100)}{resolved}"


def _headline(details: LoopDetails) -> str:
    loop = details["loop"]
    if loop["status"] != "finished":
        cause = f": {loop['error']}" if loop["error"] and loop["status"] == "interrupted" else "."
        return f"Loop {loop['id']} is {loop['status']} at the step {loop['step']}{cause}"
    if loop["result"] == "exit_met":
        ending = "met its exit"
    else:
        ending = "was stopped" if details["stopped"] else "spent its budget"
    return f"Loop {loop['id']} {ending} after {roughly(details['seconds_spent'])}."


def _next_step(details: LoopDetails) -> str:
    loop = details["loop"]
    resume = f"gt loop resume {loop['id']}"
    if question := loop["question"]:
        return f"\n{question['text']}\nAnswer with `{resume} --answer ANSWER`: {details['choices']}"
    if loop["result"] == "budget_spent":
        return f"`{resume} --iterations N` gives it more rounds."
    return "" if details["running"] or loop["result"] else f"`{resume}` goes on from there."


def _one_round_summary(details: LoopDetails) -> str:
    loop = details["loop"]
    metrics = "".join(f", {name} {values}" for name, values in details["metric_history"].items())
    verified = f"verifier {details['verification']}, final check {loop['final_check'] or ''}"
    checks = "unverified" if loop["unverified"] else verified
    return f"Kept in one round{metrics} ({checks}). {': '.join(_landing(loop))}"


def _landing(loop: LoopInfo) -> tuple[str, str]:
    if loop["request"]:
        return "Queued", f"gt mq status {loop['request']}"
    return "To merge", f"git merge {shlex.quote(loop['branch'])}"


def _retrospective(details: LoopDetails) -> str:
    loop, journal = details["loop"], details["journal"]
    kept = [str(entry["iteration"]) for entry in journal if entry["kind"] == "keep"]
    lines = [f"Kept in round {', '.join(kept)}." if kept else "No round was kept."]
    setbacks = Counter(
        one_line(entry["text"].rsplit(" [", 1)[0], 120)
        for entry in journal
        if entry["kind"] in ("discard", "refine")
    )
    for reason, times in setbacks.most_common(1):
        lines.append(f"The commonest setback, in {plural(times, 'round')}: {reason}")
    if (idle := loop["iterations"] - int(kept[-1] if kept else 0)) >= 2 and loop["result"]:
        lines.append(
            f"The last {idle} rounds gained nothing: try another approach or a wider scope."
        )
    return "\n".join(lines)
