"""Two ways to run `gt`: the installed program, and the same code in this process."""

import json
import os
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from gastown._cli import root

INSTALLED = str(Path(sys.executable).with_name("gt"))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def installed_gt(*args, cwd=None, stdin="", env=None, expect=0):
    """`expect=None` accepts any exit status."""
    done = subprocess.run(
        [INSTALLED, *map(str, args)],
        cwd=cwd,
        input=os.fsencode(stdin),
        env={**os.environ, **(env or {})},
        capture_output=True,
        timeout=200,
    )
    return _expected(Ran(done.returncode, done.stdout.decode(), done.stderr.decode()), args, expect)


def gt(*args, cwd=None, stdin="", env=None, expect=0):
    """Saves half a second of imports a call. Not for threads: it swaps the process's streams."""
    with (
        chdir(cwd or Path.cwd()),
        mock.patch.dict(os.environ, env or {}),
        CliRunner().isolation(input=stdin) as (out, err, _),
    ):
        code = root.run([str(arg) for arg in args])
        sys.stdout.flush()
        sys.stderr.flush()
        ran = Ran(code, out.getvalue().decode(), err.getvalue().decode())
    return _expected(ran, args, expect)


def _expected(ran, args, expect):
    assert expect in (None, ran.code), f"gt {args} exited {ran.code}\n{ran.out}\n{ran.err}"
    assert "Traceback" not in ran.err and "gt: unexpected" not in ran.err, ran.err
    return ran
