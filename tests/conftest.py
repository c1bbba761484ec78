import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from gastown._files import remove_tree
from tests.support.isolation import end_processes_of, private_environment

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
    end_processes_of(folder / "home")
    remove_tree(folder)
