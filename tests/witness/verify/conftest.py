import json
import shlex

import pytest

from tests.support.cli import gt
from tests.support.repos import make_checkout, write


class Comparator:
    """A command that saves each question and gives a prepared reply."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.command = f"cat >> {folder}/asked; cat {shlex.quote(str(folder))}/reply"
        self.proposes()

    def proposes(self, *findings):
        (self.folder / "reply").write_text(json.dumps({"findings": findings}))

    @property
    def questions(self):
        asked = self.folder / "asked"
        return (
            [json.loads(line) for line in asked.read_bytes().splitlines()] if asked.exists() else []
        )


@pytest.fixture
def comparator(tmp):
    return Comparator(tmp / "comparator")


@pytest.fixture
def app(tmp):
    """A checkout in which api.py has been edited."""
    files = {"api.py": "TIMEOUT = 10\n", "db.py": "POOL = 4\n", "README.md": "An app.\n"}
    write(make_checkout(tmp / "app", files), {"api.py": "# Was 10.\nTIMEOUT = 20\n"})
    return tmp / "app"


@pytest.fixture
def verify(app, comparator):
    def run(*args, turn="Raise the timeout to 30, only in api.py.", cwd=app, **more):
        turns = ("--turn", turn) if turn else ()
        command = ("--comparator-command", comparator.command)
        return gt("witness", "verify", "--json", *command, *turns, *args, cwd=cwd, **more)

    return run
