import pytest

from polecat._lifecycle import spawn
from tests.support.warm import WarmTown


@pytest.fixture
def warm(town, monkeypatch):
    monkeypatch.setattr(spawn, "_START_GRACE", 0.01)  # These agents never fail to start.
    return WarmTown(town)
