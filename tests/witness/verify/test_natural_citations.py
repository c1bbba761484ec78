"""True findings, cited as a model would, and the lies that look like them."""

import pytest

from tests.support.repos import git, make_checkout, write
from witness._verify.change.artifact import capture
from witness._verify.citations import Facts, examine
from witness._verify.report import Discarded

TURN = "Raise the `timeout` to 30. We renamed master to main."
BEFORE = {
    "src/api.py": "import os\n\n# Seconds.\nTIMEOUT = 10\nBRANCH = 'master'\n",
    "test_api.py": "def test_a():\n    assert get(1) == 1\n    assert put() is None\n",
    "check.js": "start();\nvalidate(input);\nend();\n",
    "gone.py": "# Guards.\ncheck_access()\n",
    "short.py": "a = 1\nb = 2\nvalidate()\n",
    "old.py": "NAME = 'moved'\n",
    "ci.sh": "# Runs on master.\n# The timeout is 20.\nrun\n",
    "README.md": "An app.\nRequests give up after 10s.\nIt takes 100 ms.\nThe timeout is 20.\n"
    "Branch off master.\n",
}
AFTER = {
    "src/api.py": "import os\n\n# Seconds.\nTIMEOUT = 20\n# TIMEOUT = 10\nBRANCH = 'main'\n",
    "test_api.py": "def test_a():\n    assert get(1) == 1\n    # assert put() is None\n",
    "check.js": "start();\n/*\nvalidate(input);\n*/\nend();\n",
    "short.py": "a = 1\n",
    "NOTES.md": "The timeout is now 10.\n",
}


@pytest.fixture
def judge(tmp):
    app = make_checkout(tmp / "app", BEFORE)
    write(app, AFTER)
    git(app, "mv", "old.py", "moved.py")
    (app / "gone.py").unlink()
    artifact = capture(app, "HEAD", None, staged=False)

    def examined(evidence, turn=TURN, **fields):
        claim = {"check": "content", "description": "Wrong.", "turn": 1, "quote": "timeout to 30"}
        return examine(claim | {"evidence": [evidence]} | fields, Facts([turn], artifact, []))

    return examined


def at(file, line, **more):
    return {"file": file, "line": line, **more}


def test_a_line_is_found_however_it_is_cited(judge):
    for cited in [
        at("src/api.py", "3-4"),
        at("src/api.py", "L3–L4"),
        at("src/api.py", [3, 4]),
        at("src/api.py", 3, end_line=4),
        {"file": "src/api.py", "lines": "4"},
        {"file": "src/api.py:4"},
        at("b/src/api.py", 4),
        at("API.py", 4),
        at("src/api.py", 40, text="4| TIMEOUT = 20"),
        at("src/api.py", 3, text="+TIMEOUT = 20"),
    ]:
        assert judge(cited).evidence == [at("src/api.py", 4)], cited
    assert judge(at("src/api.py", 2)).evidence == [at("src/api.py", 1)]
    for line in (3, 7):
        near = judge(at("src/api.py", line), description="It has `TIMEOUT = 20`.")
        assert near.evidence == [at("src/api.py", 4)]


def test_what_was_deleted_or_commented_out_can_be_cited(judge):
    for cited, found in [
        (at("gone.py", 2), at("gone.py", 2, deleted=True)),
        (at("short.py", 3), at("short.py", 3, deleted=True)),
        (at("short.py", 1, text="-validate()"), at("short.py", 3, deleted=True)),
        (at("src/api.py", 4, deleted=True), at("src/api.py", 4, deleted=True)),
        (at("old.py", 1), at("moved.py", 1)),
        *((same, same) for same in (at("test_api.py", 3), at("check.js", 3))),
        *((same, same) for same in [{"absent": "test_api.py", "text": "assert put()"}]),
    ]:
        assert judge(cited).evidence == [found], cited


def test_a_stale_value_counts_in_prose_and_a_stale_name_in_a_comment(judge):
    for cited in (at("README.md", 2), at("ci.sh", 1)):
        assert judge(cited).evidence == [cited]
    unnamed = {"turn": "Rename the default branch", "quote": "default branch"}
    assert judge(at("README.md", 5), description="It still says master.", **unnamed).evidence
    assert isinstance(judge(at("README.md", 5), **unnamed), Discarded)


def test_an_invented_place_falls_and_words_about_the_code_prove_nothing(judge):
    for cited, reason in [
        (at("src/api.py", "4-400"), "has no line"),
        (at("src/api.py", "4-3"), "has no line"),
        (at("src/api.py", []), "has no line"),
        (at("src/api.py", 4, text="TIMEOUT = 25"), "has no line with"),
        (at("src/api.py", 1, deleted=True), "no deleted line"),
        (at("lib/api.py", 4), "no file"),
        (at("gone.py", 9), "has no line"),
        (at("gone.py", 1), "comment"),
        (at("src/api.py", 3), "comment"),
        (at("src/api.py", 5), "comment"),
        (at("src/api.py", 5, text="TIMEOUT = 10"), "comment"),
        (at("ci.sh", 2), "comment"),
        (at("ci.sh", 3, text="The timeout is 20"), "comment"),
        (at("README.md", 3), "prose"),
        (at("NOTES.md", 1), "prose"),
        ({"absent": "test_api.py", "text": "assert get(1)"}, "does have"),
    ]:
        result = judge(cited)
        assert isinstance(result, Discarded) and reason in result.reason, cited


def test_a_quote_may_be_retyped_but_not_reworded(judge):
    line = at("src/api.py", 4)
    for quote in ("raise the timeout to 30", '"Raise the `timeout`…"', "renamed Master to main!"):
        assert judge(line, quote=quote).evidence, quote
    for quote in ("Raise the limit to 30", "Raise ... to 30", "timeout to 3000", "``", "…"):
        assert "not in turn 1" in judge(line, quote=quote).reason, quote


def test_a_limit_may_be_in_any_words(judge):
    def framing(turn, quote, evidence):
        return judge(evidence, turn, check="framing", quote=quote)

    outside = {"changed": "short.py"}
    for turn, quote, evidence in [
        ("T is wrong, fix this function", "fix this function", outside),
        ("T가 틀렸어, 이 함수 고쳐", "이 함수", outside),
        ("Rekebisha muda, hapa pekee", "hapa pekee", outside | {"within": "src"}),
        ("Fix the timeout; api.py is your playground", "api.py is your playground", outside),
    ]:
        assert framing(turn, quote, evidence).evidence == [evidence], turn
    for turn, evidence, reason in [
        ("Fix the timeout", outside, "no scoping phrase"),
        ("Fix the timeout in short.py", outside, "no scoping phrase"),
        ("Fix the timeout", outside | {"within": "nowhere"}, "no file"),
        ("Fix the timeout", {"changed": "src/api.py", "within": "src"}, "is within"),
    ]:
        assert reason in framing(turn, "the timeout", evidence).reason, evidence
