"""Kills the process that carries out an action at each of its steps, one step a round.

Nobody lists the steps. A first run finds them: each program started, signal sent, transaction
committed, file renamed and folder deleted. The kill is a real SIGKILL, so no `finally` runs.
"""

import importlib
import json
import os
import re
import signal
import sqlite3
import sys
import tempfile
import threading
import traceback
import warnings
from collections import Counter
from contextlib import suppress

from gastown._core.store.session import close_databases

_TURNS_OF_A_LOOP = 2
"""To die at the third file that a loop copies is no different from dying at the second."""
_MOST_UNREACHED = 0.15
"""A step such as the signal to a process that has just ended does not come in every run."""


def kill_at_every_step(folder, prepare, act, check, within=None, only=""):
    """Each round: `subject = prepare()`, `act(subject)` in a fork that dies, `check(subject)`.

    `check` lets the town recover, asserts, and leaves it fit for the next round. All files that
    `act` changes are under `folder`. Returns the calls killed before, such as "git push #1".
    With `within`, only the steps that the package of that name takes count. With `only`,
    it is killed only before the calls that start so.
    """

    def one_round(tracer):
        tracer.within = within
        subject = prepare()
        was_killed, found = _in_fork(lambda: act(subject), tracer)
        try:
            check(subject)
        except BaseException as error:
            error.add_note(f"Killed before: {tracer.fatal}" if was_killed else "Not killed.")
            raise
        return was_killed, found

    one_round(_Tracer())  # The first use of a town makes things that later rounds find made.
    _, steps = one_round(_Tracer(watched=folder))
    steps = [step for step in steps if step[0].startswith(only)]
    killed = [step for step in steps if one_round(_Tracer(fatal=step))[0]]
    print(f"Killed at {len(killed)} steps:", ", ".join(step[0] for step in killed))
    unreached = [step for step in steps if step not in killed]
    assert killed and len(unreached) <= _MOST_UNREACHED * len(steps), f"never came: {unreached}"
    return [call for step in killed for call in step]


class _Tracer:
    """Lives in the fork. It dies at the step `fatal`, or with `watched` collects the steps.

    A step is a run of calls with no change between them. Any of them serves to die at, since one
    that only reads may be spared by a cache in the next round.
    """

    def __init__(self, fatal=(), watched=None):
        self.fatal, self.steps, self._step = fatal, [], []
        self._watched, self.within = watched, None
        self._counts = Counter()
        self._lock = threading.Lock()
        self._files = None
        self._deleted = 0

    def install(self):
        connect = sqlite3.connect

        def traced(*args, **options):
            connection = connect(*args, **options)
            connection.set_trace_callback(lambda sql: sql == "COMMIT" and self.step("commit"))
            return connection

        sqlite3.connect = traced
        sys.addaudithook(self._audit)

    def _audit(self, event, args):
        if event == "subprocess.Popen":
            program, *words = map(os.fsdecode, args[1])
            command = next((word for word in words if re.fullmatch(r"[a-z][a-z-]*", word)), "")
            self.step(f"{os.path.basename(program)} {command}".strip())
        elif event in ("os.kill", "os.killpg") and args[1] and args[0] != os.getpid():
            self.step(f"signal {signal.Signals(args[1]).name}")
        elif event == "os.rename":
            self.step("rename")
        elif event == "shutil.rmtree" or (
            event == "os.rmdir" and sys._getframe(2).f_code.co_name == "remove_tree"
        ):
            self._deleted = 0
            self.step("delete")
        elif event == "os.remove" and args[1] not in (None, -1):  # As in deleting a tree.
            self._deleted += 1
            if self._deleted == 2:
                self.step("delete the rest")

    def step(self, call):
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        if self.within and not any(f"/{self.within}/" in file for file in files):
            return
        with self._lock:
            self._counts[call] += 1
            name = f"{call} #{self._counts[call]}"
            if name in self.fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            if self._watched:
                # To die after a call that changed nothing is to die before it.
                files = _files_in(self._watched)
                if files != self._files:
                    self._step = []
                    if self._turn_of_loop() <= _TURNS_OF_A_LOOP:
                        self.steps.append(self._step)
                self._step.append(name)
                shows_in_files = not call.startswith(("tmux", "signal", "sh"))
                self._files = files if shows_in_files else None

    def _turn_of_loop(self):
        place = tuple((frame.f_code, line) for frame, line in traceback.walk_stack(sys._getframe()))
        self._counts[place] += 1
        return self._counts[place]


def _files_in(folder):
    found = {}
    for parent, folders, names in os.walk(folder):
        found[parent] = sorted(folders)  # Links to folders are among them.
        for path in (os.path.join(parent, name) for name in names if not name.endswith("-shm")):
            with suppress(FileNotFoundError):
                status = os.lstat(path)
                found[path] = status.st_size, status.st_mtime_ns
    return found


def _in_fork(action, tracer):
    """Returns whether it was killed, and the steps that it found."""
    close_databases()  # SQLite's locks do not survive a fork.
    with tempfile.TemporaryFile("w+") as report:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid == 0:
            _be_the_fork(action, tracer, report)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if code == -signal.SIGKILL and tracer.fatal:
            return True, []
        report.seek(0)
        assert code == 0, f"the action failed with no kill:\n{report.read()}"
        steps, modules = json.load(report)
    for module in modules:  # Or every fork would pay for the same imports.
        if module.split(".")[0] in ("gastown", "polecat", "witness", "refinery", "deacon"):
            importlib.import_module(module)
    return False, steps


def _be_the_fork(action, tracer, report):
    code = 1
    try:
        tracer.install()
        action()
        tracer.step("the end")
        json.dump([tracer.steps, list(sys.modules)], report)
        code = 0
    except BaseException:
        traceback.print_exc(file=report)
    finally:
        report.flush()
        os._exit(code)
