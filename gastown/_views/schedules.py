"""Schedules in words."""

import time
from collections.abc import Sequence

from gastown._core.console.durations import epoch_of, roughly
from gastown._core.console.output import fields
from gastown._core.console.quoting import title_of
from gastown.api._areas.schedules import AddedSchedule, ScheduleInfo

_NONE = 'No schedules. Add one with `gt schedule add NAME "0 6 * * *" "TASK"`.'


def schedule_pages(schedules: Sequence[ScheduleInfo]) -> str:
    return "\n\n".join(map(_page, schedules)) or _NONE


def added_outcome(added: AddedSchedule) -> str:
    schedule = added["schedule"]
    keys = ", ".join(schedule["keys"]) or "no variable is named like one"
    facts = [
        ("When", f"{added['when']}, {schedule['timezone']} time"),
        *_next(schedule),
        ("Keeps", "this shell's whole environment, until the schedule is removed"),
        ("Keys", keys),
        ("File", f"{schedule['environment_file']}, for you only"),
    ]
    lines = [f"Added the schedule {schedule['name']} to {schedule['rig']}.", fields(facts)]
    lines.append(added["landing"])
    if added["started_daemons"]:
        lines.append(f"Started {', '.join(added['started_daemons'])}.")
    return "\n".join(lines)


def _page(schedule: ScheduleInfo) -> str:
    last = schedule["last_task"]
    return fields(
        [
            ("Schedule", f"{schedule['name']} in {schedule['rig']}"),
            ("Task", title_of(schedule["text"], 70)),
            ("When", f"{schedule['cron']}, {schedule['timezone']} time"),
            *_next(schedule),
            ("Last", last and f"{last}, {schedule['last_status']}"),
            ("Agent", schedule["agent"]),
            ("Target", schedule["target"]),
            ("Keys", ", ".join(schedule["keys"])),
        ]
    )


def _next(schedule: ScheduleInfo) -> list[tuple[str, str | None]]:
    due_at = epoch_of(schedule["next_run"])
    left = due_at - time.time()
    when = time.strftime("%a %Y-%m-%d %H:%M %Z", time.localtime(due_at))
    return [
        ("Next", f"{when}, in {roughly(left)}" if left > 0 else f"due since {when}"),
        ("Waits", schedule["waits_for"]),
    ]
