"""Decides what counts as progress, and when it happened. No I/O."""

from copy import copy
from dataclasses import replace

from polecat._agents.interface import Activity
from witness._rules.model import Observation, Policy, WatchState
from witness._rules.screen import has_new_line

# The share of a core that counts as busy. A spinner uses less than the first. So may a build on a
# crowded machine, but that is runnable at every patrol, and then the lower share applies.
_BUSY, _BUSY_IF_RUNNABLE = 0.10, 0.03
_SHORTEST_CPU_SAMPLE = 1.0
_TMUX_RESOLUTION = 1.0
_NO_SIGNAL = (Activity.UNKNOWN, Activity.DIALOG)
_CONTENTS_KEPT = 16

STREAMING = "a reply coming in"


def note_progress(seen: Observation, past: WatchState, policy: Policy, now: float) -> WatchState:
    """Return a copy of `past` that is brought up to date with what is seen now."""
    record = copy(for_this_launch(seen, past, now))
    _note_activity(seen, record, now)
    _note_stream(seen, record, now)
    _note_steps(seen, record, now)
    _note_work(seen, record, policy, now)
    _note_circle(seen, record, now)
    if seen.reading.wakes_at and sleeps_within_ceiling(seen, record, policy, now):
        overdue = max(0.0, seen.wall - seen.reading.wakes_at)
        _mark_progress(record, now - overdue, "a wait for its wake-up")
        record.sleeps = True
    if seen.last_key != record.last_key:
        record.last_key, record.key_at = seen.last_key, when(seen.last_key, seen, record, now)
    record.clock, record.unknown_for, record.died_at, record.died_alone = now, 0.0, None, False
    return record


def sleeps_within_ceiling(
    seen: Observation, record: WatchState, policy: Policy, now: float
) -> bool:
    """Whether it has scheduled a wake-up that is near enough to be waited for."""
    wakes_at = seen.reading.wakes_at
    return bool(wakes_at and now + wakes_at - seen.wall < record.work_at + policy.wakeup_ceiling)


def is_circling(record: WatchState) -> bool:
    return bool(record.circle) and not record.polling


def when(wall_time: float | None, seen: Observation, past: WatchState, now: float) -> float:
    """Convert the wall time of an event since the last patrol to the polecat's own clock."""
    age = seen.wall - wall_time if wall_time else 0.0
    return min(now, max(past.clock, now - age))


def fresh_start(record: WatchState, at: float) -> WatchState:
    """Return a copy whose idle time starts at `at`, with no nudges or escalation."""
    return replace(record, progress_at=at, work_at=at, nudges=0, nudged_at=None, escalated_at=None)


def for_this_launch(seen: Observation, past: WatchState, now: float) -> WatchState:
    """Return `past`, or a new record if the agent has been launched again since.

    The new record keeps what is known of the work, and the counts that limit relaunches.
    """
    if past.launch == seen.launch:
        return past
    at = when(seen.launched_at, seen, past, now)
    record = WatchState(
        clock=at,
        launch=seen.launch,
        screen=seen.first_screen,
        commit=past.commit,
        files_at=past.files_at,
        skew=seen.wall - now,
        steps=past.steps,
        tool_calls=past.tool_calls,
        contents=past.contents,
        revivals=past.revivals,
        resumes=past.resumes,
        woken_at=past.woken_at,
    )
    return fresh_start(record, at)


def _note_activity(seen: Observation, record: WatchState, now: float) -> None:
    """Note a running tool, new output, a file being written or CPU use.

    These delay a stall, but only up to `busy_ceiling`, since they do not prove any work.
    """
    if seen.reading.activity == Activity.TOOL:
        if not seen.reading.circle:
            _mark_progress(record, now, seen.reading.busy)
        return
    if seen.reading.activity not in _NO_SIGNAL:
        # An agent CLI redraws its screen and uses CPU even when it hangs, so both are ignored.
        record.screen = record.cpu_seconds = None
        return
    if has_new_line(record, seen.screen):
        _mark_progress(
            record, when(seen.last_output + _TMUX_RESOLUTION, seen, record, now), "new output"
        )
    record.screen, record.history = seen.screen.text, seen.screen.history
    if seen.written_at:
        _mark_progress(record, now - max(0.0, seen.wall - seen.written_at), "a file being written")
    _note_cpu(seen, record, now)


def _note_cpu(seen: Observation, record: WatchState, now: float) -> None:
    elapsed = now - record.cpu_at
    if record.cpu_seconds is None:
        # With nothing to compare, running right now is the best evidence that there is.
        busy = seen.runnable and seen.cpu_seconds >= _BUSY * (now - record.clock) > 0
    elif elapsed < _SHORTEST_CPU_SAMPLE:
        return
    else:
        share = (seen.cpu_seconds - record.cpu_seconds) / elapsed
        busy = share >= (_BUSY_IF_RUNNABLE if seen.runnable and record.runnable else _BUSY)
    record.cpu_seconds, record.cpu_at, record.runnable = seen.cpu_seconds, now, seen.runnable
    if busy:
        _mark_progress(record, now, "CPU in use")


def _note_stream(seen: Observation, record: WatchState, now: float) -> None:
    """Note more of a reply on the screen. Like a running tool, it only delays a stall."""
    reading = seen.reading
    is_same_reply = reading.steps == record.steps and None not in (
        record.streamed,
        reading.streamed,
    )
    if is_same_reply and reading.streamed != record.streamed and not reading.circle:
        _mark_progress(record, now, STREAMING)
    record.streamed = reading.streamed


def _note_circle(seen: Observation, record: WatchState, now: float) -> None:
    """Note calls that repeat. They are no progress at all, unless they poll for something."""
    if not (circle := seen.reading.circle):
        return
    record.circle, record.circle_error, record.polling = circle.seen, circle.error, circle.polling
    if circle.polling:
        at = now if seen.reading.activity == Activity.TOOL else when(circle.at, seen, record, now)
        _mark_progress(record, at, "polling")


def _note_steps(seen: Observation, record: WatchState, now: float) -> None:
    """Note new steps in the agent's transcript."""
    reading = seen.reading
    if reading.steps == record.steps:
        return
    # A reply to a nudge counts as progress only if the agent also calls a tool.
    only_replied = record.nudged_at is not None and reading.tool_calls == record.tool_calls
    record.steps, record.tool_calls = reading.steps, reading.tool_calls
    if not only_replied:
        _mark_work(
            record, when(reading.last_step_at, seen, record, now), "a step in its transcript"
        )
        record.returns, record.watches_files = 0, False


def _note_work(seen: Observation, record: WatchState, policy: Policy, now: float) -> None:
    """Note changed files and new commits."""
    skew = seen.wall - now
    # Unwatched time may lie before or after a change. The smaller skew gives the change the later
    # date, which favours the polecat.
    record.skew = min(skew, record.skew)
    if seen.files_at is not None:
        if seen.files_at and seen.files_at != record.files_at:
            at = min(now, seen.files_at - record.skew)
            if seen.files_at < record.files_at and (seen.contents,) != record.contents[-1:]:
                at = now  # A change was undone, and no changed file is left to say when.
            is_work = _are_contents_new(seen, record) and at > record.work_at
            record.new_contents_at = at if is_work else None
        record.files_at, record.skew = seen.files_at, skew
    circle = seen.reading.circle
    # While calls repeat, new contents may be only the next stop on the way round. They count once
    # a stall is due, if the files have not gone back by then.
    may_go_back = circle and not circle.polling and now - record.work_at < policy.stall_threshold
    if record.new_contents_at is not None and not may_go_back:
        _note_new_contents(seen, record, record.new_contents_at)
        record.new_contents_at = None
    if seen.commit != record.commit:
        at = when(seen.commit_at, seen, record, now)
        # In a circle a commit may be one more turn of it, so what the files hold decides.
        in_circle = not circle.polling if circle else is_circling(record)
        if (at > record.clock or record.commit) and not in_circle:
            _mark_work(record, at, "a new commit")
            record.revivals, record.reminders, record.skew = 0, 0, skew
            record.returns, record.watches_files, record.reminded_in_background = 0, False, False
        record.commit = seen.commit


def _note_new_contents(seen: Observation, record: WatchState, at: float) -> None:
    if (circle := seen.reading.circle) and circle.failing:
        # They may be only the log of each failure, so they just delay a stall.
        _mark_progress(record, at, "changed files")
    else:
        _mark_work(record, at, "changed files")
        record.revivals, record.watches_files = 0, True


def _are_contents_new(seen: Observation, record: WatchState) -> bool:
    """Remember what the changed files hold. Going back once is work too: it undoes a bad try."""
    is_return = bool(seen.contents) and seen.contents in record.contents
    others = (known for known in record.contents[1 - _CONTENTS_KEPT :] if known != seen.contents)
    record.contents = (*others, seen.contents)
    if not is_return:
        return True
    record.returns += 1
    if record.returns > 1:
        record.circle = f"its files have gone back to earlier contents {record.returns} times"
        record.circle_error, record.polling = "", False
    return not (record.circle or seen.reading.circle)


def _mark_progress(record: WatchState, at: float, what: str) -> None:
    if at >= record.progress_at:
        record.progress_at, record.progress = at, what


def _mark_work(record: WatchState, at: float, what: str) -> None:
    _mark_progress(record, at, what)
    record.work_at, record.resumes = max(at, record.work_at), 0
    record.circle, record.circle_error, record.polling, record.sleeps = "", "", False, False
