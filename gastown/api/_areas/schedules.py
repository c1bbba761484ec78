"""Tasks that are slung at the times of a cron line."""

from typing import TypedDict

from gastown.api._operation import Operation


class ScheduleInfo(TypedDict):
    name: str
    rig: str
    cron: str
    timezone: str
    text: str
    agent: str | None
    """None for the rig's agent, as `target` is for its branch."""
    target: str | None
    no_merge: bool
    next_run: str
    """In the past if the run is waiting."""
    waits_for: str | None
    """Why it would not run now, such as a frozen rig."""
    last_task: str | None
    last_status: str | None
    environment_file: str
    keys: list[str]
    """The names of the kept variables that look like keys."""
    created_at: str


class AddedSchedule(TypedDict):
    schedule: ScheduleInfo
    when: str
    """The cron line in words."""
    landing: str
    started_daemons: list[str]
    warnings: list[str]


class AddSchedule(Operation[AddedSchedule], allowed="person", action="add a schedule"):
    """Have the Deacon sling a task at each time of a cron line, in the caller's environment."""

    name: str
    cron: str
    text: str
    rig: str | None = None
    agent: str = ""
    target: str | None = None
    no_merge: bool = False
    boot: bool = True


class ListSchedules(Operation[list[ScheduleInfo]], effect="reads"):
    """List the schedules of one rig, or of all."""

    rig: str | None = None


class RemoveSchedule(Operation[ScheduleInfo], allowed="not_polecats", action="remove a schedule"):
    """Remove a schedule with the environment that it kept. A task that it has slung goes on."""

    name: str
