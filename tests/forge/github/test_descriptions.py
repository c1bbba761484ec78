"""The checks against GitHub's published descriptions do fail, and points are counted rightly."""

import pytest

from refinery._forge.github.api import in_repository
from refinery._forge.interface import ForgeError
from tests.forge.github import objects, queries, rest

pytestmark = pytest.mark.slow


def complaint_about(server, call):
    with pytest.raises(ForgeError):
        call()
    return server.complaints.pop()


def test_a_request_that_github_does_not_describe_is_caught(server, forge, pull):
    api, path = forge._api, f"pulls/{pull.number}"
    for call, words in (
        (lambda: api.send("PATCH", path, text="Misspelt"), "no field text"),
        (lambda: api.send("PATCH", path, state="shut"), "'shut' is not one of"),
        (lambda: api.send("PATCH", path, body=7), "not of type 'string'"),
        (lambda: api.get_all("commits/main/status", "statuses", sort="id"), "no parameter sort"),
        (lambda: api.repository(in_repository("isShiny")), "Cannot query field 'isShiny'"),
        (lambda: api.repository(in_repository("issues { totalCount }")), "needs one of first"),
    ):
        assert words in complaint_about(server, call)


def test_a_reply_that_github_does_not_describe_is_caught(server, world, forge, pull, monkeypatch):
    number, shown = world.open_issue("sam", "Fault", ""), rest.shown
    for wrong, words in (({"number": "1"}, "not of type 'integer'"), ({"text": ""}, "no field")):
        monkeypatch.setattr(rest, "shown", lambda *args, wrong=wrong: shown(*args) | wrong)
        assert words in complaint_about(server, lambda: forge.issue(number))
    monkeypatch.setattr(objects.Objects, "_standing", lambda *_: ("FINE", "CLEAN"))
    assert "cannot represent value" in complaint_about(server, lambda: forge.pull(pull.number))


def test_points_are_those_of_the_example_in_githubs_manual():
    query = """{ viewer { repositories(first: 100) { nodes {
        issues(first: 50) { nodes { labels(first: 60) { nodes { name } } } } } } } }"""
    assert queries.points(query) == 51
    assert queries.points("{ viewer { login } }") == 1
