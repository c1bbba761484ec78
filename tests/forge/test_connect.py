"""Finding a rig's forge and its token. Nothing here asks a server, and the CLIs are scripts."""

import os

import pytest

from gastown._core.rigs.lookup import rig_named
from gastown._core.settings.load import load_settings
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from refinery._forge.connect import connect
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.remotes import NoForge, locate
from refinery._forge.tokens import token_by_command, usual_token
from tests.support.cli import gt
from tests.support.repos import git, make_checkout


def install(tmp, name, script):
    (tmp / "tools" / name).write_text(f"#!/bin/sh\n{script}\n")
    (tmp / "tools" / name).chmod(0o755)


@pytest.fixture
def place(tmp):
    install(tmp, "ssh", '[ "$3" = work ] && echo hostname github.com || echo "hostname $3"')

    def place(origin, upstream=None, **settings):
        checkout = make_checkout(tmp / "shop")
        for name, url in (("origin", origin), ("upstream", upstream)):
            if url:
                git(checkout, "remote", "add", name, url)
        rig = Rig(name="shop", url=str(checkout), branch="main", local=True)
        return locate(Town(tmp / "town"), rig, ForgeSettings(**settings), os.environ)

    return place


@pytest.mark.parametrize(
    ("origin", "settings", "expected"),
    [
        ("git@github.com:a/b.git", {}, "github https://github.com a/b"),
        ("ssh://git@ssh.github.com:443/a/b", {}, "github https://github.com a/b"),
        ("work:a/b.git", {}, "github https://github.com a/b"),
        ("https://me:secret@GitLab.test/a/b/c.git/", {}, "gitlab https://gitlab.test a/b/c"),
        ("http://git.test:3000/a/b", {"kind": "gitea"}, "gitea http://git.test:3000 a/b"),
        (
            "https://git.test/lab/a/b/c",
            {"kind": "gitlab", "url": "https://git.test/lab/"},
            "gitlab https://git.test/lab a/b/c",
        ),
        (
            "ssh://git@ssh.git.test:2222/a/b.git",
            {"kind": "gitea", "url": "https://git.test"},
            "gitea https://git.test a/b",
        ),
    ],
)
def test_the_forge_is_told_from_the_remote(place, origin, settings, expected):
    found = place(origin, **settings)
    assert f"{found.kind} {found.url} {found.repository}" == expected
    assert found.head_repository == found.repository and "secret" not in repr(found)


@pytest.mark.parametrize(
    ("upstream", "settings", "repository"),
    [
        ("https://gitea.test/acme/shop", {}, "acme/shop"),
        ("https://gitea.test/acme/shop", {"repository": "dana/shop"}, "dana/shop"),
        ("https://gitlab.test/acme/shop", {}, "dana/shop"),
    ],
)
def test_pull_requests_belong_upstream_if_that_is_on_the_server(
    place, upstream, settings, repository
):
    found = place("git@gitea.test:dana/shop.git", upstream, **settings)
    assert (found.repository, found.head_repository) == (repository, "dana/shop")
    assert repository in found.remotes.base and "dana/shop" in found.remotes.push


def test_a_cloned_rig_learns_of_upstream_from_the_persons_clone(town, tmp):
    git(town.town.repo("shop"), "remote", "set-url", "origin", "https://gitea.test/dana/shop.git")
    checkout = make_checkout(tmp / "mine")
    git(checkout, "remote", "add", "origin", "https://gitea.test/dana/shop")
    git(checkout, "remote", "add", "upstream", "https://gitea.test/acme/shop")
    rig = Rig(name="shop", url="https://gitea.test/dana/shop.git", branch="main")
    assert locate(town.town, rig, ForgeSettings(), os.environ).repository == "dana/shop"
    rig.checkout = str(checkout)
    assert locate(town.town, rig, ForgeSettings(), os.environ).repository == "acme/shop"


@pytest.mark.parametrize(
    ("origin", "settings", "cause"),
    [
        (None, {}, "no remote named origin"),
        ("/srv/shop.git", {}, "is a folder"),
        ("https://git.test/a/b", {}, "what kind of forge git.test"),
        ("https://gitea.test/a/b", {"url": "https://gitlab.test"}, "is on gitea.test"),
    ],
)
def test_it_says_why_there_is_no_forge(place, origin, settings, cause):
    with pytest.raises(NoForge, match=cause):
        place(origin, **settings)


@pytest.mark.parametrize(
    ("host", "is_named", "env", "is_used"),
    [
        ("github.com", False, {"GH_TOKEN": "t"}, True),
        ("github.com", True, {"GH_ENTERPRISE_TOKEN": "t"}, False),
        ("github.test", True, {"GH_TOKEN": "t", "GH_HOST": "github.test"}, False),
        ("github.test", False, {"GH_ENTERPRISE_TOKEN": "t"}, False),
        ("github.test", True, {"GH_ENTERPRISE_TOKEN": "t"}, True),
        ("gitlab.com", False, {"GITLAB_TOKEN": "t"}, True),
        ("gitlab.com", False, {"GITLAB_TOKEN": "t", "GITLAB_HOST": "gitlab.test"}, False),
        ("gitlab.test", True, {"GITLAB_TOKEN": "t"}, False),
        ("gitlab.test", False, {"GITLAB_TOKEN": "t", "GITLAB_HOST": "https://gitlab.test/"}, True),
        ("gitea.test", False, {"GITEA_TOKEN": "t"}, False),
        ("gitea.test", True, {"GITEA_TOKEN": "t"}, True),
        ("gitea.test", True, {"GITEA_TOKEN": "t", "GITEA_SERVER_URL": "http://other.test"}, False),
    ],
)
def test_a_variable_serves_only_its_own_host(place, tmp, host, is_named, env, is_used):
    # Like the real ones, these would rather give a variable's token than the login's.
    token = "${GH_TOKEN:-${GH_ENTERPRISE_TOKEN:-${GITLAB_TOKEN:-${GITEA_TOKEN:-login}}}}"
    install(tmp, "gh", f'[ "$3" = --hostname={host} ] && echo {token}')
    for name in ("glab", "tea"):
        install(tmp, name, f"grep -qx host={host} && echo username=me && echo password={token}")
    found = usual_token(place(f"https://{host}/a/b"), os.environ | env, tmp, is_named=is_named)
    assert found == ("t" if is_used else "login")


def test_what_a_token_command_prints_is_never_shown(place, tmp):
    found = place("https://gitea.test/a/b")
    command = r'printf " for-$GT_FORGE_HOST\r\nuser: dana\n"'
    assert token_by_command(command, found, os.environ, tmp) == "for-gitea.test"
    for command in ("echo secret; echo secret >&2; exit 3", "echo a secret", "true"):
        with pytest.raises(ForgeError, match=r"forge\.token_command") as raised:
            token_by_command(command, found, os.environ, tmp)
        assert raised.value.trouble == Trouble.LOGIN and "secret" not in str(raised.value)


def test_the_towns_token_command_does_not_serve_two_servers(town):
    def token_of(rig):
        settings = load_settings(town.town, rig).forge
        return connect(
            town.town, rig_named(town.town, rig), settings, os.environ
        ).forge.address.token

    town.set(forge__kind="gitea", forge__token_command="echo shared")
    town.set("shop", forge__url="https://one.test")
    assert token_of("shop") == "shared"
    gt("rig", "add", "blog", town.origin)
    town.set("blog", forge__url="https://two.test")
    with pytest.raises(ForgeError, match=r"would serve https://one\.test and https://two\.test"):
        token_of("blog")
    town.set("blog", forge__token_command="echo own")
    assert (token_of("shop"), token_of("blog")) == ("shared", "own")
