import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from gastown._core.system.removal import remove_tree
from tests.support.isolation import end_processes_of, private_environment
from tests.support.mounts import Dataset

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def tmp(monkeypatch):
    """The test's own folder and working directory, with its own HOME in it.

    Its path is short, so that a town's tmux socket fits inside it.
    """
    folder = Path(tempfile.mkdtemp(prefix="gt-", dir="/tmp")).resolve()
    monkeypatch.chdir(folder)
    with mock.patch.dict(os.environ, private_environment(folder), clear=True):
        yield folder
        # Any later, it would put this test's PATH back, and the next would find another git.
        monkeypatch.undo()
    end_processes_of(folder / "home")
    if store := sys.modules.get("gastown._core.store.session"):
        store.close_databases()
    remove_tree(folder)


@pytest.fixture
def town(tmp):
    """A town with the rig `shop`. Its events and logs are shown if the test fails."""
    from tests.support.town import TestTown

    made = TestTown(tmp)
    yield made
    with suppress(Exception):
        print(made.timeline())
    for errors in made.town.logs.glob("*.*"):
        text = errors.read_text()
        if "Traceback" in text:
            print(errors.name, text[text.index("Traceback") :][:4000])


@pytest.fixture
def dataset(tmp):
    """Files to bind-mount. Whatever is mounted in the test's folder is unmounted afterwards."""
    made = Dataset(tmp)
    made.require_mounting()
    yield made
    made.unmount()


def pytest_collection_modifyitems(items):
    """Start the long tests first, or a run ends with one worker going through them alone."""
    long = [item for item in items if item.path.name in ("test_kill_steps.py", "test_demo.py")]
    for place, item in enumerate(long):
        items.remove(item)
        items.insert(2 * place, item)  # Each worker is handed two tests at a time.


@pytest.fixture
def terminal(tmp):
    from tests.support.terminal import Terminal

    return Terminal(tmp)
