import pytest

from refinery._forge.github import GitHub
from refinery._forge.interface import Address
from refinery._forge.records import Head
from tests.support.repos import commit, git


@pytest.fixture
def kind():
    return "github"


@pytest.fixture
def forge(world):
    return GitHub(Address(world.url, world.repository, world.token))


@pytest.fixture
def pull(world, forge, checkout):
    git(checkout, "checkout", "-q", "-b", "cart")
    commit(checkout, {"cart.py": "one\ntwo\n"})
    git(checkout, "push", "-q", "origin", "cart")
    return forge.open_pull(Head(world.repository, "cart"), "main", "Add a cart", "", draft=False)
