"""Runs users' commands with limits on time and output, and leaves no process behind."""

import os
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gastown._core.caller import FREEZE_FILE, LOOP_MARKER, RUN_MARKER, SPAWN_MARKER
from gastown._core.errors import GtError
from gastown._core.system.mark_files import descriptors_marking
from gastown._core.system.processes import EndedSession, end_processes, identify
from gastown._core.system.run import discard_from

JOB_MARKER = "GT_JOB_ID"
_MARKERS = (JOB_MARKER, SPAWN_MARKER, RUN_MARKER, LOOP_MARKER)
_POLL = 0.05


@dataclass(frozen=True)
class Outcome:
    code: int
    output: str
    errors: str
    """Standard error, if it was asked for apart; otherwise it is in `output`."""
    timed_out: bool
    truncated: bool

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out


class _Excerpt:
    """Keeps the start and the end of a stream, and drops the middle if it is too long."""

    def __init__(self, limit: int, echo: Callable[[str], None] | None = None) -> None:
        self._limit, self._echo, self._unended = limit, echo, b""
        self._kept = bytearray()
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if self._echo:
            *lines, self._unended = (self._unended[-self._limit :] + chunk).split(b"\n")
            for line in lines:  # A progress bar draws itself again after each carriage return.
                self._echo(line.rstrip().rpartition(b"\r")[2].decode(errors="replace"))
        excess = len(self._kept) - self._limit
        if excess > 0:
            del self._kept[self._limit // 4 : self._limit // 4 + excess]
            self.dropped += excess

    def text(self) -> str:
        gap = f"\n[{self.dropped} bytes left out]\n".encode() if self.dropped else b""
        cut = self._limit // 4
        return (self._kept[:cut] + gap + self._kept[cut:]).decode(errors="replace")


def run_command(
    command: str | Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    separate_errors: bool = False,
    max_output: int = 1 << 20,
    job_id: str | None = None,
    leave_running: bool = False,
    echo: Callable[[str], None] | None = None,
) -> Outcome:
    """Run a string through `sh -c`, or a list as it is, then end all that it started.

    Store a `job_id` first, and `end_job` can clean up after this process was killed. With
    `leave_running`, what a successful command started lives on until then. `echo` is given each
    line of the output as it comes.
    """
    job_id = job_id or os.urandom(8).hex()
    argv = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
    env = {**(os.environ if env is None else env), JOB_MARKER: job_id}
    markers = {name: env[name] for name in _MARKERS if name in env}
    while _is_frozen(env):
        time.sleep(4 * _POLL)
    with tempfile.TemporaryFile() as feed, descriptors_marking(markers) as marks:
        feed.write(stdin.encode(errors="replace"))
        feed.seek(0)
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                pass_fds=marks,
                stdin=feed,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if separate_errors else subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise GtError(f"cannot run {argv[0]} in {cwd}: {error.strerror}") from error
    root = identify(process.pid)
    output, errors = _Excerpt(max_output, echo), _Excerpt(max_output)
    with process, selectors.DefaultSelector() as streams:
        for stream, excerpt in ((process.stdout, output), (process.stderr, errors)):
            if stream:
                streams.register(stream, selectors.EVENT_READ, excerpt)
        spared = False
        try:
            finished = _read_until_exit(process, streams, timeout, env)
            spared = leave_running and process.poll() == 0
        finally:
            if not spared:
                end_processes((JOB_MARKER, job_id), root, session=EndedSession(process.pid))
        deadline = time.monotonic() + 1
        while _read_ready(streams, 0) and time.monotonic() < deadline:
            pass
        for still_open in streams.get_map().values() if spared else ():
            discard_from(still_open.fd)
    return Outcome(
        process.returncode, output.text(), errors.text(), not finished, bool(output.dropped)
    )


def end_job(job_id: str) -> None:
    """End every process that the command with this `job_id` started."""
    end_processes((JOB_MARKER, job_id))


def _is_frozen(env: Mapping[str, str]) -> bool:
    return FREEZE_FILE in env and os.path.exists(env[FREEZE_FILE])


def _read_until_exit(
    process: subprocess.Popen[bytes],
    streams: selectors.BaseSelector,
    timeout: float,
    env: Mapping[str, str],
) -> bool:
    """Collect output until the process exits. Return False if the time ran out first."""
    spent = 0.0
    while process.poll() is None:
        if spent >= timeout:
            return False
        before = time.monotonic()
        _read_ready(streams, _POLL if streams.get_map() else 0.005)
        # A long step means that we were suspended, which is not the command's fault.
        spent += 0 if _is_frozen(env) else min(time.monotonic() - before, 10 * _POLL)
    return True


def _read_ready(streams: selectors.BaseSelector, wait: float) -> bool:
    ready = streams.select(wait)
    for key, _ in ready:
        if chunk := os.read(key.fd, 1 << 16):
            key.data.add(chunk)
        else:
            streams.unregister(key.fileobj)
    return bool(ready)
