import pytest

from tests.forge.pulls.desk import Desk


@pytest.fixture
def desk(town, world, checkout):
    """Its rig is the person's checkout."""
    return Desk(town, world, checkout)
