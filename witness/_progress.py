"""Decides what counts as progress, and when it happened. No I/O."""

from gastown._replace import replace
from polecat.agents._protocol import Activity
from witness._model import Observation, Record
from witness._screen import has_new_line

# Shares of a core. A shell spinner stays under the first; a build that must share a crowded
# machine may too, but is then found ready to run at each look.
_BUSY, _BUSY_IF_RUNNABLE = 0.10, 0.03
_SHORTEST_CPU_SAMPLE = 1.0
_TMUX_RESOLUTION = 1.0


def note_progress(seen: Observation, past: Record, now: float) -> Record:
    """`past`, brought up to date with what is seen now."""
    record = _note_activity(seen, for_this_launch(seen, past, now), now)
    record = _note_steps(seen, record, now)
    record = _note_work(seen, record, now)
    if seen.last_key != record.last_key:
        key_at = when(seen.last_key, seen, record, now)
        record = replace(record, last_key=seen.last_key, key_at=key_at)
    return replace(record, clock=now, unknown_for=0.0, died_at=None, died_alone=False)


def when(wall_time: float | None, seen: Observation, past: Record, now: float) -> float:
    """The polecat's clock at something that happened since the last look."""
    age = seen.wall - wall_time if wall_time else 0.0
    return min(now, max(past.clock, now - age))


def fresh_start(record: Record, at: float) -> Record:
    """With nothing held against it."""
    return replace(record, progress_at=at, work_at=at, nudges=0, nudged_at=None, escalated_at=None)


def for_this_launch(seen: Observation, past: Record, now: float) -> Record:
    """A new agent starts with a clean slate, but for the counts that bound its relaunches."""
    if past.launch == seen.launch:
        return past
    at = when(seen.launched_at, seen, past, now)
    record = Record(
        clock=at,
        launch=seen.launch,
        screen=seen.first_screen,
        commit=past.commit,
        files_at=past.files_at,
        skew=seen.wall - now,
        steps=past.steps,
        tool_calls=past.tool_calls,
        revivals=past.revivals,
        resumes=past.resumes,
        woken_at=past.woken_at,
    )
    return fresh_start(record, at)


def _note_activity(seen: Observation, record: Record, now: float) -> Record:
    """Signs of life that prove no work."""
    if seen.reading.activity == Activity.TOOL:
        return _active(record, now, "a running tool")
    if seen.reading.activity not in (Activity.UNKNOWN, Activity.DIALOG):
        return replace(record, screen=None, cpu_seconds=None)  # These animate even when hung.
    if has_new_line(record, seen.screen):
        at = when(seen.last_output + _TMUX_RESOLUTION, seen, record, now)
        record = _active(record, at, "new output")
    if (record.screen, record.history) != (seen.screen.text, seen.screen.history):
        record = replace(record, screen=seen.screen.text, history=seen.screen.history)
    if seen.written_at:
        age = seen.wall - seen.written_at
        record = _active(record, now - max(0.0, age), "a file being written")
    return _note_cpu(seen, record, now)


def _note_cpu(seen: Observation, record: Record, now: float) -> Record:
    elapsed = now - record.cpu_at
    if record.cpu_seconds is None:
        # With nothing to compare, running right now is the best evidence that there is.
        busy = seen.runnable and seen.cpu_seconds >= _BUSY * (now - record.clock) > 0
    elif elapsed < _SHORTEST_CPU_SAMPLE:
        return record
    else:
        share = (seen.cpu_seconds - record.cpu_seconds) / elapsed
        busy = share >= (_BUSY_IF_RUNNABLE if seen.runnable and record.runnable else _BUSY)
    record = replace(record, cpu_seconds=seen.cpu_seconds, cpu_at=now, runnable=seen.runnable)
    return _active(record, now, "CPU in use") if busy else record


def _note_steps(seen: Observation, record: Record, now: float) -> Record:
    reading = seen.reading
    if reading.steps == record.steps:
        return record
    only_talk = record.nudged_at is not None and reading.tool_calls == record.tool_calls
    at = when(reading.last_step_at, seen, record, now)
    record = replace(record, steps=reading.steps, tool_calls=reading.tool_calls)
    return record if only_talk else _worked(record, at, "a step in its transcript")


def _note_work(seen: Observation, record: Record, now: float) -> Record:
    skew = seen.wall - now
    # Time may have gone unwatched before or after a change. Assume what is kinder.
    if skew < record.skew:
        record = replace(record, skew=skew)
    if seen.files_at is not None:
        if seen.files_at and seen.files_at != record.files_at:
            at = min(now, seen.files_at - record.skew)
            if at > record.work_at:
                record = replace(_worked(record, at, "changed files"), revivals=0)
        record = replace(record, files_at=seen.files_at, skew=skew)
    if seen.commit != record.commit:
        at = when(seen.commit_at, seen, record, now)
        if at > record.clock or record.commit:
            record = replace(
                _worked(record, at, "a new commit"), revivals=0, reminders=0, skew=skew
            )
        record = replace(record, commit=seen.commit)
    return record


def _active(record: Record, at: float, what: str) -> Record:
    return replace(record, progress_at=at, progress=what) if at >= record.progress_at else record


def _worked(record: Record, at: float, what: str) -> Record:
    return replace(_active(record, at, what), work_at=max(at, record.work_at), resumes=0)
