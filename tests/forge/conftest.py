"""A test that takes `world` runs on each kind of forge, and on Gitea only with `-m gitea`."""

from importlib import import_module

import pytest

from tests.forge.gitea.server import PROGRAM
from tests.support.repos import git, make_checkout

KINDS = ["github", "gitlab", pytest.param("gitea", marks=pytest.mark.gitea)]


@pytest.fixture(params=KINDS)
def kind(request):
    """For fewer kinds, use `pytest.mark.parametrize("kind", ...)`."""
    return request.param


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    assert PROGRAM.exists(), "Run `make test-forge`, which installs Gitea."
    with import_module("tests.forge.gitea.world").server(tmp_path_factory.mktemp("gitea")) as real:
        yield real


@pytest.fixture
def server(kind, tmp, request):
    if kind == "gitea":
        yield request.getfixturevalue("gitea")
    else:
        with import_module(f"tests.forge.{kind}.world").server(tmp / "forge") as stand_in:
            yield stand_in


@pytest.fixture
def checkout(tmp):
    """What the world's repository starts as. `world` makes that its `origin`."""
    return make_checkout(tmp / "shop")


@pytest.fixture
def world(server, checkout):
    made = server.new_world(checkout)
    git(checkout, "remote", "add", "origin", made.remote)
    git(checkout, "fetch", "-q", "origin")
    return made
