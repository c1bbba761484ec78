import pytest

from tests.polecat.salvage.rigs import Rig


@pytest.fixture
def rig(tmp):
    return Rig(tmp / "rig")


@pytest.fixture
def box(rig):
    return rig.sandbox()
