"""The town's status in words. A long list is cut short, and says where the rest is."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gastown._core.console.columns import columns_of
from gastown._core.console.durations import epoch_of
from gastown._core.console.output import Line
from gastown._core.console.quoting import title_of
from gastown._core.console.text import plural
from gastown._views.dialogs import exact_rows
from gastown._views.formatting import STATE_STYLES, age, by_urgency, fit, severity_style, whole_rows
from gastown._views.limits import held_lines, limit_lines, stand_in_lines
from gastown._views.loops import brief_text, loop_style, waiting_text
from gastown._views.request import is_for_person, standing_of
from gastown._views.swarms import outcome_counts
from gastown.api._areas.status import AttentionInfo, Overview, RigStatus
from gastown.api._records import DaemonInfo, what_is_next

_MOST_NEEDS, _MOST_POLECATS, _MOST_OTHERS = 8, 12, 5
_MOST_NEWS, _MOST_ASKED = 3, 12
_DETAIL_ENDS = 2
_ALL = 10**9


def status_lines(overview: Overview, width: int, *, everything: bool = False) -> list[Line]:
    status = overview["status"]
    lines = list(_needs_lines(overview, width, everything))
    lines += _news_lines(overview, width, _ALL if everything else _MOST_NEWS)
    deacon = f"  Deacon {_daemon_words(status['deacon'], overview['read_at'])}"
    root = fit(status["town"], width - len(deacon) - 5)
    lines += [[], [("Town ", "bold"), (root, ""), (deacon, "dim")]]
    lines += limit_lines(status["limits"], width)
    if not overview["complete"]:
        lines.append([("  Its rigs cannot be shown until that is settled.", "")])
    elif not status["rigs"]:
        lines.append([('  No rig yet. Run `gt sling "a task"` in a git checkout.', "")])
    for rig in status["rigs"]:
        lines += [[], *_heading(overview, rig, width)]
        lines += polecat_lines(overview, rig, width, _ALL if everything else _MOST_POLECATS)
        most = _ALL if everything else _MOST_OTHERS
        lines += _collision_lines(rig, width, most)
        lines += _loop_lines(rig, width, most)
        lines += _queued_lines(overview, rig, width, most)
        lines += queue_lines(overview, rig, width, most)
        lines += _swarm_lines(rig, width, most)
    return lines


def task_text(overview: Overview, task_id: str | None) -> str:
    """Return a task's title, or "" for a task that the overview does not have."""
    task = overview["tasks"].get(task_id or "")
    return title_of(task["text"], 160) if task else ""


def _needs_lines(overview: Overview, width: int, everything: bool) -> Iterator[Line]:
    most, rigs = _ALL if everything else _MOST_NEEDS, overview["status"]["rigs"]
    if not (needs := overview["status"]["needs_you"]):
        yield [("Nothing needs you.", "green")]
        return
    yield [(f"Needs you ({len(needs)})", "bold")]
    for need in needs[:most]:
        yield from _need_lines(need, overview["read_at"], width, everything)
    yield from _more_line(needs, most, "gt status --all")
    if sum(standing_of(request) == "held" for rig in rigs for request in rig["queue"]) > 1:
        yield [("  To go through the held requests: ", "dim"), ("gt review", "cyan")]


def _need_lines(need: AttentionInfo, now: float, width: int, everything: bool) -> Iterator[Line]:
    waited = f"  {age(now - epoch_of(need['since']))} ago" if need["since"] else ""
    subject = need["subject"]
    is_permission = need["command"].startswith("gt answer ")
    detail = [line for line in need["detail"].splitlines() if line.strip() and not is_permission]
    if detail and detail[0].strip() in subject:
        del detail[0]
    lead, _, quoted = subject.partition(": ")
    if quoted.endswith("…") and detail and fit(detail[0], _ALL).startswith(quoted[:-1]):
        subject = lead  # The rest is the start of the detail, which has it whole.
    room = width - 4 - len(waited)
    # One that ends in the start of a task's text has no cause to lose.
    rows = [fit(subject, room)] if subject.endswith("…") else whole_rows(subject, room)
    for number, row in enumerate(rows, 1):
        mark = ("  ! " if number == 1 else "    ", severity_style(need["severity"]))
        yield [mark, (row, ""), (waited if number == len(rows) else "", "dim")]
    for line in detail if everything else _without_middle(detail):
        yield from ([(f"    {row}", "dim")] for row in whole_rows(line, width - 4))
    if is_permission:
        asked = exact_rows(need["detail"], width - 6)
        most = _ALL if everything else _MOST_ASKED
        yield from ([("    | ", "dim"), (row, "")] for row in asked[:most])
        yield from _more_line(asked, most, "gt status --all")
    if need["command"]:
        yield [(f"    {need['command']}", "cyan")]  # It is there to be copied, so it is never cut.


def _without_middle(lines: list[str]) -> list[str]:
    """Shorten a detail that quotes a log. It starts with the cause, and ends with the advice."""
    middle = lines[_DETAIL_ENDS:-_DETAIL_ENDS]
    advice = [line for line in middle if "`gt " in line][:_MOST_OTHERS]
    if (left_out := len(middle) - len(advice)) < 2:
        return lines
    gap = f"({left_out} more lines: gt status --all)"
    return [*lines[:_DETAIL_ENDS], gap, *advice, *lines[-_DETAIL_ENDS:]]


def _news_lines(overview: Overview, width: int, most: int) -> Iterator[Line]:
    if news := overview["status"]["news"]:
        yield from ([], [(f"News ({len(news)})", "bold")])
    for item in news[:most]:
        subject = fit(item["subject"], width - 4 - len(item["command"]))
        yield [(f"  {subject}  ", ""), (item["command"], "cyan")]
    yield from _more_line(news, most, "gt mail inbox")


def _daemon_words(daemon: DaemonInfo, now: float) -> str:
    if not daemon["running"]:
        return "down"
    last = daemon["last_ping"]
    return f"up, patrolled {age(now - epoch_of(last))} ago" if last else "up"


def _heading(overview: Overview, rig: RigStatus, width: int) -> Iterator[Line]:
    name = rig["name"]
    marks = [rig["state"]] if rig["state"] in ("parked", "frozen") else []
    if overview["modes"][name]["observe_only"]:
        marks.append("observe only")
    mark = f" ({', '.join(marks)})" if marks else ""
    refinery = "up" if rig["refinery"]["running"] else "down"
    daemons = f"Witness {_daemon_words(rig['witness'], overview['read_at'])}; Refinery {refinery}"
    daemons = fit(daemons, max(10, width - 6 - len(name + mark)))
    yield [(f"Rig {name}", "bold"), (mark, "yellow"), (f"  {daemons}", "dim")]
    if ended := rig["ended_in_last_day"]:
        counts = ", ".join(f"{count} {status}" for status, count in ended.items())
        yield [(f"  Last 24h: {counts}", ""), ("  gt feed --since 24h", "cyan")]


def polecat_lines(overview: Overview, rig: RigStatus, width: int, most: int) -> Iterator[Line]:
    polecats, mode = sorted(rig["polecats"], key=by_urgency), overview["modes"][rig["name"]]
    if not polecats:
        yield [("  No polecats.", "dim")]
        return
    counts = Counter(polecat["state"] for polecat in polecats)
    summary = ", ".join(f"{count} {state}" for state, count in counts.items())
    yield [("  " + fit(f"{plural(len(polecats), 'polecat')}: {summary}", width - 2), "")]
    shown = polecats[:most]
    witness_acts = rig["witness"]["running"] and not mode["observe_only"]
    name_width = max(len(polecat["name"]) for polecat in shown)
    state_width = max(len(polecat["state"]) for polecat in shown)
    for polecat in shown:
        state = polecat["state"]
        task = f"{polecat['issue']}  {task_text(overview, polecat['issue'])}"
        yield [
            (f"    {polecat['name']:{name_width}}  ", ""),
            (f"{state:{state_width}}  ", STATE_STYLES[state]),
            (fit(task, width - 8 - name_width - state_width, squeeze=False), ""),
        ]
        yield from stand_in_lines(polecat, width)
        if state != "working" and not mode["frozen"]:
            words = what_is_next(polecat, overview["read_at"]) if witness_acts else ""
            upcoming = f"; {words}" if words else ""
            for row in whole_rows(polecat["reason"] + upcoming, width - 6):
                yield [(f"      {row}", "dim")]
    yield from _more_line(polecats, most, f"gt polecat list {rig['name']}")


def _collision_lines(rig: RigStatus, width: int, most: int) -> Iterator[Line]:
    for collision in rig["collisions"][:most]:
        first, *others = collision["polecats"]
        who = f"  {first} conflicts with {others[0] if others else collision['target']}"
        files = fit(f"in {', '.join(collision['files'])}", max(10, width - columns_of(who) - 1))
        yield [(who, "yellow"), (f" {files}", "")]
    yield from _more_line(rig["collisions"], most, "gt status --all")


def conflicts_of(rig: RigStatus, polecat: str) -> list[str]:
    """Name the target and the other polecats that a polecat's commits conflict with."""
    return [
        next((name for name in collision["polecats"] if name != polecat), collision["target"])
        for collision in rig["collisions"]
        if polecat in collision["polecats"]
    ]


def _queued_lines(overview: Overview, rig: RigStatus, width: int, most: int) -> Iterator[Line]:
    if not (queued := rig["queued_tasks"]):
        return
    limit = overview["modes"][rig["name"]]["max_running"]
    why = f" (polecat.max_running is {limit})" if len(rig["polecats"]) >= limit else ""
    yield [(f"  {plural(len(queued), 'task')} waiting to start{why}", "")]
    for task_id in queued[:most]:
        task = overview["tasks"][task_id]
        after = f"after {task['after']}: " if task["after"] else ""
        yield [("    " + fit(f"{task_id}  {after}{task['text']}", width - 4, squeeze=False), "")]
    yield from _more_line(queued, most, f"gt task list {rig['name']}")
    yield from held_lines(rig, width)


def queue_lines(overview: Overview, rig: RigStatus, width: int, most: int) -> Iterator[Line]:
    if not (requests := rig["queue"]):
        return
    activity = rig["refinery"]["activity"]
    doing = f"; {activity}" if activity not in (None, "idle") else ""
    yield [("  " + fit(f"Merge queue: {len(requests)} open{doing}", width - 2), "")]
    room = max(10, *(len(standing_of(request)) for request in requests[:most]))
    for request in requests[:most]:
        about = task_text(overview, request["issue"]) or request["branch"]
        if request["target"] != rig["branch"]:
            about = f"for {request['target']}: {about}"
        yield [
            (f"    {request['id']}  ", ""),
            (f"{standing_of(request):{room}}  ", "yellow" if is_for_person(request) else ""),
            (fit(about, width - 8 - room - len(request["id"])), ""),
        ]
    yield from _more_line(requests, most, f"gt mq list {rig['name']}")


def _loop_lines(rig: RigStatus, width: int, most: int) -> Iterator[Line]:
    for loop in rig["loops"][:most]:
        name, state = f"  Loop {loop['id']}  ", f"{loop['state']}  "
        rest = fit(brief_text(loop), max(10, width - columns_of(name + state)))
        yield [(name, ""), (state, loop_style(loop)), (rest, "")]
        if waiting := waiting_text(loop):
            yield from ([(f"    {row}", "dim")] for row in whole_rows(waiting, width - 4))
    yield from _more_line(rig["loops"], most, "gt status --all")


def _swarm_lines(rig: RigStatus, width: int, most: int) -> Iterator[Line]:
    for swarm in rig["swarms"][:most]:
        progress = f"{swarm['completed']} of {swarm['total']} ended ({outcome_counts(swarm)})"
        yield [("  " + fit(f"Swarm {fit(swarm['name'], 24)}: {progress}", width - 2), "")]
    yield from _more_line(rig["swarms"], most, "gt swarm list")


def _more_line(items: Sequence[object], most: int, command: str) -> Iterator[Line]:
    """Say how many items were left out, and which command shows them."""
    if len(items) > most:
        yield [(f"    and {len(items) - most} more: ", "dim"), (command, "cyan")]
