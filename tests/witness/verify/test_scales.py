import pytest

from tests.support.repos import commit
from witness._verify.intent.principle import covered_files
from witness._verify.verify import broadens

HANDLERS = ["src/handlers/a.py", "src/handlers/b.py", "src/handlers/c.js"]
PATHS = ["README.md", "api.py", "run.sh", *HANDLERS]


@pytest.mark.parametrize(
    ("words", "files"),
    [
        ("Log errors in api.py and b.py.", ["api.py", HANDLERS[1]]),
        ("Log errors across all of src/handlers/", HANDLERS),
        ("Log errors in src/handlers/*.py", HANDLERS[:2]),
        ("Log errors in src/**/*.js", HANDLERS[2:]),
        ("Every handler must log errors", HANDLERS),
        ("every Python file under src/ needs it", HANDLERS[:2]),
        ("Use set -e in all shell scripts", ["run.sh"]),
        ("all .js files", HANDLERS[2:]),
        ("Put the licence in every file", PATHS),
        ("src/handlers/의 모든 파일에 로그를 넣어", HANDLERS),
        ("api.py를 일관되게", ["api.py"]),
        ("Handle errors consistently everywhere", []),
        ("Fix every file that is slow", []),
        ("Fix every file in missing/", []),
        ("Fix all Rust files", []),
        ("Make it **really** fast", []),
    ],
)
def test_words_resolve_to_files(words, files):
    assert covered_files(words, PATHS) == files


KINDS = [
    *("skills/plan.md", "src/handlers/a.py", "src/policies/b.py", "src/Components/c.tsx"),
    *("templates/d.html", "services/e.go", "docs/f.md", "a/tests/g.py", "b/tests/h.py"),
]


@pytest.mark.parametrize(
    ("words", "file"),
    [
        ("remove all mode language from every skill file", "skills/plan.md"),
        ("Shorten the skill files", "skills/plan.md"),
        ("in all skill files", "skills/plan.md"),
        ("전체 스킬 파일에서 mode language 제거", "skills/plan.md"),
        ("모든 skill 파일에서 제거", "skills/plan.md"),
        ("すべてのスキルファイルから削除", "skills/plan.md"),
        ("从所有技能文件中删除", "skills/plan.md"),
        ("in allen Skill-Dateien", "skills/plan.md"),
        ("모든 핸들러에 로그를 넣어", "src/handlers/a.py"),
        ("Log errors in every handler under src/", "src/handlers/a.py"),
        ("Each policy needs an owner", "src/policies/b.py"),
        ("전체 컴포넌트 파일", "src/Components/c.tsx"),
        ("모든 템플릿 파일", "templates/d.html"),
        ("すべてのサービス", "services/e.go"),
        ("모든 문서 파일", "docs/f.md"),
        ("every test file under a/", "a/tests/g.py"),
        ("every test file", None),
        ("every route file", None),
        ("전체 소스 파일", None),
    ],
)
def test_a_kind_of_file_is_the_one_folder_of_that_name(words, file):
    assert covered_files(words, KINDS) == ([file] if file else [])


def test_broadening_phrases():
    for turn in (
        "across all modules",
        "Every handler",
        "전체를",
        "모든 곳",
        "시스템 전반에",
        "일관되게",
    ):
        assert broadens(["Fix it", turn]), turn
    assert not broadens(["Make all tests pass", "Is everything fine?"])


def test_a_principle_is_held_against_every_file_that_it_names(app, verify, comparator):
    commit(app, dict.fromkeys(HANDLERS, "run()\n"))
    turn = "Log errors in every file under src/handlers/"
    claim = {"check": "scope", "turn": 1, "quote": "every file"}
    comparator.proposes({**claim, "evidence": [{"unchanged": HANDLERS[1]}]})
    assert verify("--principle", "Log errors", turn=turn, expect=2).json["skipped"] == []
    verify("--scope", "principle-coverage", "--principle", "Delete api.py", turn=turn, expect=2)
    anchored, unanchored = comparator.questions
    assert (anchored["scope"], anchored["principle"]) == ("principle-coverage", "Log errors")
    assert unanchored["principle"] == turn
    assert list(anchored["files"]) == list(unanchored["files"]) == HANDLERS


def test_with_no_list_of_files_session_forest_runs_instead(verify, comparator):
    report = verify("--scope", "principle-coverage", turn="Be consistent everywhere").json
    assert (report["scope"], report["verdict"]) == ("session-forest", "INSUFFICIENT_GROUND_TRUTH")
    assert "principle-coverage" in report["skipped"][0]
    assert comparator.questions[0]["scope"] == "session-forest"
    claim = {"check": "scope", "turn": 1, "quote": "Be consistent"}
    comparator.proposes({**claim, "evidence": [{"unchanged": "db.py"}]})
    verify("--scope", "principle-coverage", turn="Be consistent everywhere", expect=2)
