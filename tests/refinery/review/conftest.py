import pytest

from tests.refinery.queue.line import Line


@pytest.fixture
def line(town):
    return Line(town)
