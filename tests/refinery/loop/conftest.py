import pytest

from tests.refinery.loop.scripted import Project


@pytest.fixture
def project(tmp):
    return Project(tmp)
