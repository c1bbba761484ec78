import pytest

from tests.witness.collisions.scene import Scene


@pytest.fixture
def scene(town):
    return Scene(town)
